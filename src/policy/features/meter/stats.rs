//! What `stats()` shows of each allowance.

use crate::policy::base::Instant;
use crate::policy::http::Unit;
use crate::policy::job::Shared;
use crate::policy::limits::{Bucket, LaneName};

pub struct AllowanceStatus {
    /// `None` for one that `rateLimit` declares.
    pub lane: Option<LaneName>,
    pub unit: Unit,
    pub limit: f64,
    pub remaining: f64,
}

pub fn allowances(shared: &Shared, now: Instant) -> Vec<AllowanceStatus> {
    let mut all = Vec::new();
    let mut add = |lane: Option<&LaneName>, (unit, bucket): (Unit, Bucket)| {
        let remaining = bucket.level(now).max(0.0).floor();
        all.push(AllowanceStatus { lane: lane.cloned(), unit, limit: bucket.limit, remaining });
    };
    shared.protection.per_minute.iter().for_each(|allowance| add(None, *allowance));
    for (_, lane) in shared.lanes.iter() {
        if let (Some(name), Some(meters)) = (&lane.name, &lane.meters) {
            meters.allowances().for_each(|allowance| add(Some(name), allowance));
        }
    }
    all
}
