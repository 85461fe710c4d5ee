//! A `resumable` event stream goes on over a new connection, from its last whole event.

use super::reconnecting::Yield;
use crate::policy::classify::Head;
use crate::policy::job::protocol::{Action, Graft, News};
use crate::policy::job::state::phase::Streaming;
use crate::policy::job::state::reconnects::{Body, Broken};
use crate::policy::job::turn::Turn;
use crate::policy::plan::Mode;
use crate::policy::resume::splice::{Close, Splicer};
use crate::policy::stream::{Framing, Stop};
use crate::policy::vocabulary::{Reason, StatusPhase, StoppedBy};

impl Turn<'_> {
    pub fn splicer_for(&self, framing: Framing) -> Option<Splicer> {
        let options = &self.job.plan.options;
        (options.resumable && framing == Framing::Events)
            .then(|| Splicer::new(self.shared.host.parse_json, options.max_event_bytes as usize))
    }

    /// The connection is lost.
    pub fn resume_or_end(&mut self, mut stream: Box<Streaming>, fault: Reason) {
        let url = self.composer(stream.attempt.target).attempt_url().ok().filter(|_| self.may_reconnect());
        let splicer = stream.splicer.as_ref();
        let Some(sequel) = splicer.zip(url).and_then(|(splicer, url)| splicer.sequel(url)) else {
            self.flush_splicer(&mut stream);
            return self.cut_stream(*stream, fault);
        };
        let brought =
            if splicer.is_some_and(Splicer::has_advanced) { Yield::Something } else { Yield::Nothing };
        stream.answer.lose();
        self.suspend(Broken { body: Body::Stream(stream), fault, sequel }, brought);
    }

    /// The body has come to a clean end, which may not be the stream's.
    pub fn on_connection_closed(&mut self, mut stream: Box<Streaming>) {
        if let Some(splicer) = &stream.splicer {
            let seems_whole = stream.events.finish(Stop::EndOfFile).is_some();
            let url =
                self.composer(stream.attempt.target).attempt_url().ok().filter(|_| self.may_reconnect());
            if splicer.expects_more(seems_whole) && url.and_then(|url| splicer.sequel(url)).is_some() {
                return self.resume_or_end(stream, Reason::Incomplete);
            } else if splicer.is_short() {
                stream.answer.lose();
                return self.end_stream(*stream, Reason::Incomplete);
            }
        }
        self.flush_splicer(&mut stream);
        self.on_end_of_file(stream);
    }

    pub fn on_stream_closed(&mut self, mut stream: Box<Streaming>, close: Close) {
        self.act(stream.answer.abandon());
        match close {
            Close::Succeeded => self.end_at_last_event(stream),
            Close::Failed(reason) => self.end_stream(*stream, reason),
            Close::Cancelled => {
                self.job.interrupted = Some(StoppedBy::Abort);
                self.end_stream(*stream, Reason::Incomplete);
            }
        }
    }

    pub fn rejoin_stream(&mut self, mut stream: Box<Streaming>, graft: Graft, head: &Head, fault: Reason) {
        if head.status != 200 || !head.has_body || Framing::of(head) != Some(Framing::Events) {
            self.act(Action::Abandon(graft.request));
            return if head.status == 204 {
                self.end_at_last_event(stream)
            } else {
                self.end_stream(*stream, fault)
            };
        }
        self.act(Action::Graft(graft));
        stream.answer.reopen();
        stream.splicer.iter_mut().for_each(Splicer::note_reconnect);
        stream.last_event_at = self.now.steady;
        let phase =
            if self.job.plan.mode == Mode::Send { StatusPhase::Sending } else { StatusPhase::Streaming };
        self.publish(phase, None);
        self.read_stream(stream);
    }

    /// The server has said that there is no more.
    fn end_at_last_event(&mut self, mut stream: Box<Streaming>) {
        stream.answer.reopen();
        stream.answer.note(&News::BodyEnded);
        self.on_end_of_file(stream);
    }

    fn flush_splicer(&mut self, stream: &mut Streaming) {
        let bytes = stream.splicer.as_mut().map(Splicer::flush).unwrap_or_default();
        if !bytes.is_empty() {
            let packed = stream.events.feed(&bytes);
            self.act(Action::Recut(stream.answer.id, bytes));
            self.hand_over(stream, packed);
        }
    }
}
