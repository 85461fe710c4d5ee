//! A plain body that goes to the caller with no turn for each chunk, as in pkg-template/driver/passing.ts.

use super::{Model, World};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::job::answer::WINDOW_BYTES;
use resilient_fetch::policy::job::{AttemptId, Event, RequestEvent};
use resilient_fetch::policy::limits::line::JobKey;
use std::time::Duration;

const LONGEST_UNREPORTED: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Passing {
    request: AttemptId,
    report_at: Instant,
    /// What the policy has not heard of, and when the last of it passed.
    unreported: Option<(u64, Instant)>,
}

impl<M: Model> World<M> {
    pub(super) fn begin_passing(&mut self, key: JobKey, request: AttemptId) {
        let passing = Passing { request, report_at: self.now.at + LONGEST_UNREPORTED, unreported: None };
        if self.call(key).holdings.passing.is_none() {
            self.call(key).holdings.passing = Some(passing);
            self.read(key, request, false);
        }
    }

    /// What the policy hears of the result of a read, if anything.
    pub(super) fn pass(&mut self, key: JobKey, request: AttemptId, update: RequestEvent) -> Option<Event> {
        let Some(passing) = self.call(key).holdings.passing.filter(|it| it.request == request) else {
            return Some(Event::Request(request, update));
        };
        let update = match update {
            RequestEvent::Chunk { length, .. } => {
                let (now, length) =
                    (self.now.at, length + passing.unreported.map_or(0, |(length, _)| length));
                self.release(key, request);
                let holdings = &mut self.call(key).holdings;
                if now <= passing.report_at && holdings.backlog < WINDOW_BYTES {
                    holdings.passing = Some(Passing { unreported: Some((length, now)), ..passing });
                    self.read(key, request, false);
                    return None;
                }
                RequestEvent::Passed { length, backlog: holdings.backlog }
            }
            RequestEvent::BodyEnded => update,
            _ => {
                self.report_passed(key);
                update
            }
        };
        self.calls.get_mut(&key)?.holdings.passing = None;
        Some(Event::Request(request, update))
    }

    /// Before any other turn, and as of the time when the bytes passed.
    pub(super) fn report_passed(&mut self, key: JobKey) {
        let holdings = &mut self.call(key).holdings;
        if let Some(Passing { request, unreported, .. }) = &mut holdings.passing
            && let Some((length, at)) = unreported.take()
        {
            let event = Event::Request(*request, RequestEvent::Passed { length, backlog: holdings.backlog });
            self.take_turn(key, event, self.now.at.since(at));
        }
    }
}
