//! Observers hear the whole story, in order.

use crate::scenario::History;
use crate::world::Call;
use resilient_fetch::policy::call::observation::{Observation, RequestKind};

pub fn hear_of_each_request_and_its_answer(_: &History, call: &Call) -> bool {
    // A broken turn loses its requests, and with them their announcements.
    let Some((first, rest)) = call.observations.split_first().filter(|_| !call.has_faulted()) else {
        return true;
    };
    let (mut open, mut requests) = (Vec::new(), 0);
    for observation in rest {
        match observation {
            Observation::Start { .. } => return false,
            Observation::Request { id, kind, .. } => {
                open.push((*id, *kind));
                requests += 1;
                if open.len() > 1 + usize::from(open.iter().any(|(_, kind)| *kind == RequestKind::Hedge)) {
                    return false;
                }
            }
            Observation::Answer { id, kind, .. } => match open.iter().position(|it| *it == (*id, *kind)) {
                Some(index) => drop(open.remove(index)),
                None => return false,
            },
            Observation::Wait { .. } => {}
        }
    }
    matches!(first, Observation::Start { .. }) && open.is_empty() && requests >= call.requests.len()
}
