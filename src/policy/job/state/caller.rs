//! Who a job is for, once that is known.

use crate::policy::headers::Headers;
use crate::policy::identity::Identity;
use crate::policy::protect::lane_key::LaneSeed;

#[derive(Default)]
pub struct Caller {
    /// As it was at the start. No request leaves under another.
    pub owner: Option<String>,
    /// `None` until it is worked out, and for a read that no later call can name.
    pub identity: Option<Identity>,
    pub lane: LaneSeed,
    /// The one that its body names.
    pub model: Option<String>,
    /// What `headers` gave when it was asked who is calling, for a request that leaves at once.
    pub fresh_headers: Option<Headers>,
}
