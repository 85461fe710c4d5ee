//! The clients: one in each tab, and one in the layer.

use super::Trap;
use super::schedule::{Place, Schedule};
use super::server::{Request, reply_of};
use crate::common::{at, value};
use crate::world::{Call, Exchange, HOME, Model, Reply, Spec, World, host};
use resilient_fetch::policy::http::coding::Decoder;
use resilient_fetch::policy::http::fence_token::TOKEN_NAME;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::http::host::{Host, Runtime};
use resilient_fetch::policy::http::reply::reply;
use resilient_fetch::policy::job::{Event, RequestEvent};
use serde_json::json;
use std::rc::Rc;

/// What a client has done since the network last looked.
#[derive(Default)]
pub struct Outbox {
    pub departed: Vec<Rc<Exchange>>,
    pub ended: Vec<Call>,
    trap: Option<Trap>,
}

impl Model for Outbox {
    fn departed(&mut self, exchange: &Rc<Exchange>) {
        self.departed.push(exchange.clone());
    }

    fn ended(&mut self, call: Call) {
        self.ended.push(call);
    }

    fn alter_event(&self, call: &Call, event: &mut Event) {
        if let (Some(Trap::DroppedTokenIsFinal), Event::Request(_, RequestEvent::Headers(head))) =
            (self.trap, event)
            && head.status == 428
            && call.sends().last().and_then(|send| send.request.headers.get(TOKEN_NAME))
                == head.headers.get(TOKEN_NAME)
        {
            (head.status, head.headers) = (400, Headers::default());
        }
    }
}

pub fn open_page(schedule: &Schedule, trap: Option<Trap>, seed: u64) -> World<Outbox> {
    let resends_unseen = schedule.place != Place::Node && trap != Some(Trap::UnseenResendsAreIgnored);
    let host = Host { resends_unseen, ..host(schedule.runtime()) };
    World::on(host, json!({}), Outbox { trap, ..Outbox::default() }, seed)
}

pub fn open_layer(seed: u64) -> World<Outbox> {
    World::new(json!({}), Runtime::Server, Outbox::default(), seed)
}

/// The call that a layer makes for a write that it has been sent.
pub fn forwarding(request: &Request, trap: Option<Trap>) -> Spec {
    let (mut init, mut parent_headers) = (json!({ "effect": "write" }), request.headers.clone());
    if trap == Some(Trap::LayerRepeatsWithToken) {
        init["jobId"] = std::mem::take(&mut parent_headers).text("idempotency-key").into();
    }
    let url = format!("{HOME}/{}", request.search);
    Spec { method: "POST", url, body: request.body, init: value(init), parent_headers, ..Spec::plain() }
}

/// What a layer answers once that call has ended.
pub fn passing_on(call: &Call) -> Reply {
    let outcome = value(serde_json::to_value(call.outcome.as_ref().unwrap()).unwrap()).read().unwrap();
    let upstream = call.response.as_ref().and_then(|response| response.answer());
    let reply = reply(
        &outcome,
        upstream.map(|answer| &answer.head),
        Decoder::Node,
        at(1.8e12) + call.ended_at.since(at(0)),
    );
    let body = upstream.filter(|_| reply.forwards).map_or("{}", |answer| &answer.chunks[0].text);
    reply_of(reply.status, reply.headers, body.into())
}
