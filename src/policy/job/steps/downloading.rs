//! A plain body on its way: its progress, its silences, and its rest after a cut.

use super::reconnecting::Yield;
use crate::policy::classify::Head;
use crate::policy::job::protocol::{Action, Event, Graft, Loaded, News};
use crate::policy::job::state::reconnects::{Body, Broken};
use crate::policy::job::state::{answer::Answer, phase::Phase};
use crate::policy::job::turn::Turn;
use crate::policy::resume::Sequel;
use crate::policy::resume::range::{Download, Rest, length_of};
use crate::policy::vocabulary::{Effect, Reason, StatusPhase};

impl Turn<'_> {
    /// A body that starts again is silent until it has caught up.
    pub fn report_progress(&mut self, event: &Event) {
        let answer = match &self.job.phase {
            Phase::Relaying(relay) => Some(&relay.answer),
            phase => phase.answer().filter(|_| phase.attempt().is_some()),
        };
        let (Event::Request(id, News::Chunk { length, .. }), Some(answer)) = (event, answer) else { return };
        let loaded = answer.received().saturating_add(*length);
        if *id == answer.id && answer.head.is_ok() && answer.is_open() && loaded > self.job.report.loaded {
            // Across origins a coding is hidden, and shows only when the body outgrows its length.
            let total = length_of(&answer.head).filter(|total| loaded <= *total).map(|total| total as f64);
            self.job.report.loaded = loaded;
            self.act(Action::Progress(Loaded { loaded: loaded as f64, total }));
        }
    }

    /// Gives the body back if its rest cannot be asked for.
    pub fn resume_download(&mut self, mut body: Body, fault: Reason) -> Result<(), Body> {
        let answer = body.answer();
        let range = self.download_of(answer).map(|download| download.range_after(answer.received()));
        let url = || self.composer(self.job.progress.last_target?).attempt_url().ok();
        let Some((range, url)) =
            range.filter(|_| self.may_reconnect()).and_then(|range| Some((range, url()?)))
        else {
            return Err(body);
        };
        let brought = if answer.has_advanced() { Yield::Something } else { Yield::Nothing };
        self.suspend(Broken { body, fault, sequel: Sequel { url, header: Some(("range", range)) } }, brought);
        Ok(())
    }

    pub fn rejoin_download(&mut self, mut broken: Broken, graft: Graft, head: &Head) {
        let answer = broken.body.answer();
        match Download::of(&answer.head, self.calendar())
            .map_or(Rest::Other, |download| download.judge(&broken.sequel.url, answer.received(), head))
        {
            Rest::Follows { length, .. } if head.has_body => {
                self.act(Action::Graft(Graft { held: Some(answer.held()), ..graft }));
                answer.reopen();
                answer.length = length;
            }
            Rest::Nothing => {
                self.act(Action::Abandon(graft.request));
                answer.reopen();
                answer.note(&News::BodyEnded);
            }
            _ => {
                self.act(Action::Abandon(graft.request));
                return self.end_broken(broken);
            }
        }
        match broken.body {
            Body::Held(mut reading) => {
                reading.fault = None;
                self.publish(StatusPhase::Sending, None);
                self.begin_reading(reading);
            }
            Body::Relayed(relay) if relay.answer.has_ended() => self.close(true),
            Body::Relayed(relay) => {
                self.enter(Phase::Changing);
                self.read_remainder(relay);
            }
            Body::Stream(_) => self.end_broken(broken),
        }
    }

    pub fn download_of<'a>(&self, answer: &'a Answer) -> Option<Download<'a>> {
        let plan = &self.job.plan;
        let is_download = plan.effect == Effect::Read && plan.method == "GET" && !answer.is_stream();
        Download::of(&answer.head, self.calendar()).filter(|_| is_download && answer.is_sound())
    }
}
