//! While a browser says that it is offline, a write would only end in doubt, and a `generate` as possibly billed. But the
//! flag can be stuck, and a server on the same machine needs no network. So a harmless request decides.

use crate::policy::job::protocol::{Action, News};
use crate::policy::job::state::phase::{Phase, Probe};
use crate::policy::job::{state::timers::Timer, turn::Turn};
use crate::policy::probe::{PROBE_EVERY, PROBE_TIME};
use crate::policy::protect::endpoints::Target;
use crate::policy::vocabulary::{Effect, Reason, StatusPhase};

impl Turn<'_> {
    /// The job has been admitted, and keeps its place while it asks.
    pub fn depart_if_connected(&mut self, target: Target) {
        let (plan, shared) = (&self.job.plan, &self.shared);
        let is_suspect = shared.says_offline && shared.host.is_browser() && plan.destination.url.is_http();
        if !is_suspect || plan.effect == Effect::Read {
            return self.depart_to_send(target);
        }
        let id = self.shared.next_attempt_id();
        self.act(Action::Probe(id, self.origin_name(target).into()));
        self.enter_until(Phase::Probing(Probe { id, target }), Timer::Attempt, self.now.steady + PROBE_TIME);
        if self.job.report.phase() != Some(StatusPhase::Offline) {
            self.publish(StatusPhase::Waiting, None);
        }
    }

    pub fn on_probe_news(&mut self, probe: Probe, news: &News) {
        match news {
            News::Reached => self.depart_to_send(probe.target),
            _ => self.wait_offline(),
        }
    }

    pub fn wait_offline(&mut self) {
        self.give_back();
        self.release_slot();
        self.job.progress.cause.reason.get_or_insert(Reason::Network);
        self.enter_until(Phase::Offline, Timer::Wait, self.now.steady + PROBE_EVERY);
        self.publish(StatusPhase::Offline, None);
    }
}
