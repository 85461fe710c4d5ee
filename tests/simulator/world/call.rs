//! One call: what was asked, and all that its caller has seen of it.

use super::network::{Exchange, Piece, View};
use super::passing::Passing;
use super::{Moment, Place};
use crate::common::value;
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::base::status::{AttemptRecord, Outcome};
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::base::vocabulary::State;
use resilient_fetch::policy::call::observation::Observation;
use resilient_fetch::policy::call::plan::{Mode, Redirect, Round};
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::job::protocol::Purpose;
use resilient_fetch::policy::job::{AttemptId, CallerResponse};
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const HOME: &str = "http://home.test";

pub struct Spec {
    pub mode: Mode,
    pub method: &'static str,
    pub url: String,
    pub headers: Headers,
    /// It serves as its own digest and fingerprint.
    pub body: &'static str,
    pub init: Value,
    pub parent_headers: Headers,
    pub redirect: Option<Redirect>,
    pub binds_redirects: bool,
    /// It is one round of a stored job.
    pub round: Option<Round>,
}

impl Spec {
    pub fn model(&self) -> Option<String> {
        Some(serde_json::from_str::<Json>(self.body).ok()?["model"].as_str()?.into())
    }

    /// A number at the top of a JSON body, or 0. `estimate` stands for the driver's count of its tokens.
    pub fn number(&self, name: &str) -> f64 {
        serde_json::from_str::<Json>(self.body).ok().and_then(|body| body[name].as_f64()).unwrap_or(0.0)
    }

    pub fn get(init: Json) -> Rc<Spec> {
        Rc::new(Spec { init: value(init), ..Spec::plain() })
    }

    pub fn plain() -> Spec {
        Spec {
            mode: Mode::Send,
            method: "GET",
            url: format!("{HOME}/"),
            headers: Headers::default(),
            body: "",
            init: Value::Absent,
            parent_headers: Headers::default(),
            redirect: None,
            binds_redirects: false,
            round: None,
        }
    }
}

/// A line of a call's history.
pub struct Entry {
    pub record: AttemptRecord,
    pub logged: Moment,
    /// The send that it is about, where this call is the one to report it.
    pub own: Option<Witnessed>,
}

impl Entry {
    pub fn is_unrewritten(&self) -> bool {
        self.record.cause.provider_code.as_ref().is_some_and(|code| code.starts_with("rewrite_"))
    }
}

pub struct Witnessed {
    pub exchange: Rc<Exchange>,
    pub had_headers: bool,
    pub had_whole_body: bool,
}

/// What has befallen a call from outside.
#[derive(Clone, Copy, PartialEq)]
pub enum Upset {
    Aborted,
    Faulted,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Feed {
    #[default]
    Open,
    Whole,
    Cut,
}

pub struct Call {
    pub number: usize,
    pub spec: Rc<Spec>,
    pub started_at: Instant,
    pub ended_at: Instant,
    /// Who was signed in when it first asked.
    pub owner: Option<String>,
    pub requests: Vec<Rc<Exchange>>,
    pub history: Vec<Entry>,
    pub upsets: Vec<Upset>,
    pub observations: Vec<Observation>,
    /// When it first had a verdict.
    pub decided: Option<Moment>,
    /// The state that `fallback` was shown.
    pub fell_back_from: Option<State>,
    pub outcome: Option<Outcome>,
    pub caller_response: Option<CallerResponse>,
    pub response: Option<Rc<Exchange>>,
    /// The body that the caller was given, and when.
    pub received: Vec<(Moment, Piece)>,
    pub feed: Feed,
    pub(super) holdings: Holdings,
}

/// What the driver keeps for a call that is running.
#[derive(Default)]
pub(super) struct Holdings {
    pub views: BTreeMap<AttemptId, View>,
    pub spared: Vec<AttemptId>,
    /// The last call of a `lookup` function, which has no view.
    pub asked_function: Option<AttemptId>,
    pub backlog: u64,
    pub passing: Option<Passing>,
    pub alarm: Option<Place>,
}

impl Call {
    pub fn new(number: usize, spec: Rc<Spec>, started_at: Instant) -> Call {
        Call {
            number,
            spec,
            started_at,
            ended_at: Instant::NEVER,
            owner: None,
            requests: Vec::new(),
            history: Vec::new(),
            upsets: Vec::new(),
            observations: Vec::new(),
            decided: None,
            fell_back_from: None,
            outcome: None,
            caller_response: None,
            response: None,
            received: Vec::new(),
            feed: Feed::Open,
            holdings: Holdings::default(),
        }
    }

    pub fn state(&self) -> State {
        self.outcome.as_ref().unwrap().status.state
    }

    pub fn has_faulted(&self) -> bool {
        self.upsets.contains(&Upset::Faulted)
    }

    pub fn was_aborted(&self) -> bool {
        self.upsets.contains(&Upset::Aborted)
    }

    pub fn sends(&self) -> impl Iterator<Item = &Rc<Exchange>> {
        self.requests.iter().filter(|exchange| exchange.purpose == Purpose::Send)
    }

    pub fn view(&self, request: AttemptId) -> &View {
        self.holdings.views.get(&request).expect("the call has no view of that request")
    }

    pub(super) fn view_mut(&mut self, request: AttemptId) -> &mut View {
        self.holdings.views.get_mut(&request).expect("the call has no view of that request")
    }
}
