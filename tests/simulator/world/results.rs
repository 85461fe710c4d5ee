//! What a call can wait for, and the event that each result becomes.

use super::network::Flow;
use super::{Model, Moment, World};
use crate::common::parse_json;
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::call::identity::Login;
use resilient_fetch::policy::job::protocol::{Identify, Inspection, Prepared};
use resilient_fetch::policy::job::{AttemptId, Event, RequestEvent};
use resilient_fetch::policy::limits::line::JobKey;

pub enum Awaited {
    Alarm,
    /// It is known already.
    Event(Event),
    Login(Identify),
    Preparation,
    Fingerprint,
    Fallback {
        has_response: bool,
    },
    Probe {
        request: AttemptId,
        is_answered: bool,
    },
    /// With the URL of the result, unless it throws.
    Rewrite(AttemptId, Option<String>),
    Response(AttemptId),
    Chunk {
        request: AttemptId,
        /// When the request was sent that it is read from.
        from: Moment,
        with_bytes: bool,
    },
    Inspection(Inspection),
    /// The caller reads all that was released.
    Reader,
}

impl<M: Model> World<M> {
    pub(super) fn complete(&mut self, key: JobKey, awaited: Awaited) {
        if let Some(event) = self.event_for(key, awaited) {
            self.give(key, event);
        }
    }

    fn event_for(&mut self, key: JobKey, awaited: Awaited) -> Option<Event> {
        let call = self.calls.get_mut(&key)?;
        let holdings = &mut call.holdings;
        Some(match awaited {
            Awaited::Alarm => {
                holdings.alarm = None;
                Event::Tick
            }
            Awaited::Event(event) => event,
            Awaited::Login(question) => Event::Identified(self.model.login(self.now.at).map(|login| {
                call.owner = call.owner.take().or(login.owner.clone());
                Login {
                    owner: login.owner.filter(|_| question.owner),
                    headers: question.headers_for.map(|_| login.headers).unwrap_or_default(),
                    has_read_url: false,
                }
            })),
            Awaited::Preparation => Event::Prepared(Some(Prepared {
                digest: call.spec.body.into(),
                replayable: true,
                model: call.spec.model(),
                size: call.spec.body.len() as f64,
                input_tokens: call.spec.number("estimate"),
                output_tokens: call.spec.number("max_tokens"),
                ..Prepared::default()
            })),
            Awaited::Fingerprint => Event::Fingerprinted(Some(call.spec.body.into())),
            Awaited::Fallback { has_response } => Event::FellBack(has_response),
            Awaited::Probe { request, is_answered: true } => Event::Request(request, RequestEvent::Reached),
            Awaited::Probe { request, .. } => {
                Event::Request(request, RequestEvent::NetworkError(Default::default()))
            }
            Awaited::Rewrite(request, url) => Event::Request(
                request,
                url.map_or(RequestEvent::NetworkError(Default::default()), RequestEvent::Rewritten),
            ),
            // A request that another has replaced was aborted, and says so late.
            Awaited::Response(request) => {
                let update = holdings.views.get(&request).map(|view| view.receive());
                Event::Request(request, update.unwrap_or(RequestEvent::NetworkError(Default::default())))
            }
            Awaited::Chunk { request, from, .. }
                if holdings.views.get(&request).is_some_and(|view| view.exchange.sent != from) =>
            {
                return None;
            }
            Awaited::Chunk { request, with_bytes, .. } => {
                let update =
                    holdings.views.get_mut(&request).map(|view| view.end_read(with_bytes, holdings.backlog));
                self.pass(key, request, update.unwrap_or(RequestEvent::BodyCut))?
            }
            Awaited::Inspection(Inspection { request, json, .. }) => {
                let held = &holdings.views.get(&request)?.held;
                let text: String = held.iter().map(|piece| piece.chunk().text.as_str()).collect();
                let json = if json { parse_json(text.as_bytes()) } else { Value::Absent };
                Event::Request(request, RequestEvent::Inspected { json, classification: Value::Absent })
            }
            Awaited::Reader => {
                holdings.backlog = 0;
                holdings.views.values().all(|view| view.flow != Flow::Reading).then_some(Event::Drained)?
            }
        })
    }
}
