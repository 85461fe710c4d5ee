//! `idempotent` and its status route, as pkg-template/server joins them, over a store of one key.

use super::Trap;
use super::schedule::{JOB_ID, SHORT_TTL, Schedule};
use crate::common::{headers, value};
use crate::world::{Answer as Response, Chunk, Ending, Reply};
use resilient_fetch::policy::base::clock::{FOREVER, Instant, as_millis};
use resilient_fetch::policy::base::value::Value;
use resilient_fetch::policy::http::classify::Head;
use resilient_fetch::policy::http::fence_token::TOKEN_NAME;
use resilient_fetch::policy::http::headers::Headers;
use resilient_fetch::policy::server::answer::{Answer, AnswerBody};
use resilient_fetch::policy::server::fence;
use resilient_fetch::policy::server::handler::{HandlerResponse, answer_claim, answer_lookup};
use resilient_fetch::policy::server::intake::{Intake, intake};
use resilient_fetch::policy::server::ledger::{Change, Row, Step, step, step_while_locked};
use resilient_fetch::policy::server::order::{Command, Order, Receipt};
use resilient_fetch::policy::server::settings::{HandlerSettings, Isolation};
use resilient_fetch::policy::server::transaction::commits;
use serde::de::IgnoredAny;
use serde_json::json;
use std::time::Duration;

/// One copy of a request.
#[derive(Clone, Debug)]
pub struct Request {
    /// For a look-up.
    pub job_id: Option<String>,
    pub search: String,
    pub headers: Headers,
    pub body: &'static str,
    /// The call that sent it from a page, and the step at which it did.
    pub act: usize,
    pub sent: u64,
}

impl Request {
    pub fn has_token(&self) -> bool {
        fence::presented(self.headers.text(TOKEN_NAME), &self.search).token.is_some()
    }
}

/// How a handler ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Succeeds,
    Refuses(u16),
    /// With a 500.
    Fails {
        has_acted: bool,
    },
    Dies {
        has_acted: bool,
    },
}

/// A handler at work.
#[derive(Debug)]
pub struct Run {
    request: Request,
    /// `None` for a write with no key.
    token: Option<String>,
}

pub struct Applied {
    pub request: Request,
    pub at: Instant,
}

#[derive(Clone, Default)]
struct Store {
    row: Option<Row>,
    content: Option<HandlerResponse>,
}

pub struct Server {
    pub applied: Vec<Applied>,
    /// It left a key in doubt, for an operator.
    pub was_cut_off: bool,
    pub copies_shut_out: u32,
    /// A marked look-up or an operator has.
    pub was_asked_to_fence: bool,
    settings: HandlerSettings,
    store: Store,
    /// What an open transaction has written. It has the key's lock.
    uncommitted: Option<Store>,
    restarted_at: Option<Instant>,
    orders: u32,
    trap: Option<Trap>,
}

impl Server {
    pub fn new(schedule: &Schedule, trap: Option<Trap>) -> Server {
        let options = json!({
            "scope": "guest",
            "required": false,
            "transaction": schedule.in_transaction,
            "ttlMs": schedule.has_short_ttl.then_some(as_millis(SHORT_TTL)),
        });
        Server {
            applied: Vec::new(),
            was_cut_off: false,
            copies_shut_out: 0,
            was_asked_to_fence: false,
            settings: HandlerSettings::read(&value(options)).unwrap(),
            store: Store::default(),
            uncommitted: None,
            restarted_at: None,
            orders: 0,
            trap,
        }
    }

    pub fn look_up(&mut self, job_id: &str, now: Instant) -> Reply {
        let fence::Lookup { key, mut command } = fence::lookup(job_id).unwrap();
        assert_eq!(key, JOB_ID);
        self.was_asked_to_fence |= command == Command::Fence;
        let standing =
            self.store.row.as_ref().and_then(|row| row.fence(now)).map(|fence| fence.token.clone());
        let kept =
            standing.filter(|_| self.trap == Some(Trap::TokenNeverChanges) && command == Command::Fence);
        if kept.is_some() {
            command = Command::Read;
        } else if self.trap == Some(Trap::PlainLookupsFence) {
            command = Command::Fence;
        }
        let token = self.new_token();
        let mut receipt = self.order(command, &token, None, now);
        receipt.fence = receipt.fence.or(kept);
        let age = self.restarted_at.map_or(FOREVER, |at| now.since(at));
        let remembers = match self.trap {
            Some(Trap::MemoryIsOverstated) => 1000 * SHORT_TTL,
            _ => self.settings.terms.expiry.ttl.min(age),
        };
        spell_out(answer_lookup(&receipt, self.store.content.clone(), remembers))
    }

    /// Starts the handler, or else answers.
    pub fn begin(&mut self, request: Request, now: Instant) -> Result<Run, Reply> {
        if !matches!(intake("POST", &request.headers, &self.settings), Intake::Guard { .. }) {
            return Ok(Run { request, token: None });
        }
        let presented = fence::presented(request.headers.text(TOKEN_NAME), &request.search);
        let search =
            if self.trap == Some(Trap::TokenIsFingerprinted) { &request.search } else { &presented.search };
        let fingerprint = [request.body, search].concat();
        let claim = Command::Claim {
            fingerprint,
            canonical: None,
            fence: presented.token,
            job: None,
            resumes: false,
        };
        let (token, before) = (self.new_token(), self.store.clone());
        let receipt = self.order(claim, &token, None, now);
        if let Some(mut answer) = answer_claim(&receipt, self.store.content.clone()) {
            self.copies_shut_out += u32::from(answer.status == 428);
            answer.headers.overlay(&fence::notice(answer.status));
            return Err(spell_out(answer));
        }
        if self.in_transaction() {
            self.uncommitted = Some(std::mem::replace(&mut self.store, before));
        }
        Ok(Run { request, token: Some(token) })
    }

    pub fn end(&mut self, Run { request, token }: Run, work: Work, now: Instant) -> Reply {
        let (status, has_acted) = match work {
            Work::Succeeds => (Some(201), true),
            Work::Refuses(status) => (Some(status), false),
            Work::Fails { has_acted } => (Some(500), has_acted && !self.in_transaction()),
            Work::Dies { has_acted } => (None, has_acted && !self.in_transaction()),
        };
        self.applied.extend(has_acted.then_some(Applied { request, at: now }));
        self.was_cut_off |= matches!(work, Work::Fails { .. } | Work::Dies { .. }) && !self.in_transaction();
        let uncommitted = self.uncommitted.take();
        let Some(status) = status else { return Reply::Error("ECONNRESET") };
        let wait = (status == 429).then_some("1");
        let mut fields = headers(json!({ "content-type": "application/json", "retry-after": wait }));
        if let Some(token) = token {
            let response = HandlerResponse { status, headers: fields.clone(), body_lost: false };
            let conclusion = response.conclude(&Value::Absent, &self.settings);
            if uncommitted.is_none() || commits(&conclusion.command) {
                self.store = uncommitted.unwrap_or_else(|| self.store.clone());
                self.order(conclusion.command, &token, conclusion.content, now);
            }
            self.delete_free_row_if(Trap::RefusalDeletesFence);
            fields.overlay(&conclusion.headers);
            fields.overlay(&fence::notice(status));
        }
        reply_of(status, fields, "{}".into())
    }

    /// An operator reads the books, and settles the key if it is in doubt.
    pub fn settle(&mut self, now: Instant) {
        if self.store.row.as_ref().is_some_and(|row| row.is_in_doubt(now)) {
            let (applied, token) = (!self.applied.is_empty(), self.new_token());
            let content = HandlerResponse { status: 200, headers: Headers::default(), body_lost: false };
            self.order(Command::Settle { applied }, &token, applied.then_some(content), now);
            self.was_asked_to_fence = true;
            self.delete_free_row_if(Trap::SettlingDeletesFence);
        }
    }

    /// A ledger in memory loses it all.
    pub fn restart(&mut self, now: Instant) {
        (self.store, self.restarted_at) = (Store::default(), Some(now));
    }

    /// Whether a copy would now find that the ledger has forgotten a success or a fence, as it is allowed to.
    pub fn has_forgotten(&self, now: Instant) -> bool {
        self.restarted_at.is_some()
            || self.applied.iter().any(|applied| now.since(applied.at) >= self.settings.terms.expiry.ttl)
    }

    fn order(
        &mut self,
        command: Command,
        token: &str,
        content: Option<HandlerResponse>,
        now: Instant,
    ) -> Receipt {
        let expiry = self.settings.terms.expiry;
        // A sweep may come at any time.
        self.store.row.take_if(|row| row.expires_at <= now);
        let is_blind = self.trap == Some(Trap::LocksAreIgnored) && !matches!(command, Command::Claim { .. });
        let decide = if self.uncommitted.is_some() && !is_blind { step_while_locked } else { step };
        let order =
            Order { command, token: token.into(), expiry, content: content.as_ref().map(|_| IgnoredAny) };
        let Step { receipt, change } = decide(self.store.row.as_ref(), &order, now);
        match change {
            Change::None => {}
            Change::Replace { row } => self.store = Store { row: Some(row), content },
            Change::Update { row } => self.store.row = Some(row),
            Change::Delete => self.store = Store::default(),
        }
        if let Some(row) = self.store.row.as_mut().filter(|_| self.trap == Some(Trap::FenceExpiresWithKey)) {
            row.expires_at = row.expires_at.min(now + expiry.ttl);
        }
        receipt
    }

    fn delete_free_row_if(&mut self, trap: Trap) {
        self.store.row.take_if(|row| self.trap == Some(trap) && row.is_free());
    }

    fn in_transaction(&self) -> bool {
        self.settings.terms.isolation == Isolation::Transaction
    }

    fn new_token(&mut self) -> String {
        self.orders += 1;
        format!("t{}", self.orders)
    }
}

fn spell_out(Answer { status, headers, body }: Answer) -> Reply {
    let text = match body {
        AnswerBody::Problem { members, .. } => serde_json::to_string(&members).unwrap(),
        AnswerBody::Empty | AnswerBody::Stored => "{}".into(),
    };
    reply_of(status, headers, text)
}

pub fn reply_of(status: u16, headers: Headers, text: String) -> Reply {
    let head = Head { status, headers, has_body: true, ..Head::default() };
    Reply::Answer(Response { head, chunks: vec![Chunk::new(Duration::ZERO, text)], ending: Ending::Whole })
}
