//! What is settled before a job starts: its effect, its id, its time and its headers.

use super::checkpoint::PlanPreview;
use super::destination::Destination;
use super::options::poll::PollOptions;
use super::options::{EFFECTS, Hedge, JOB_ID, is_job_id};
use super::parent::{Numbering, Parent};
use super::time_limits::TimeLimits;
use super::{Checkpoint, Lookup, Options, PollUrl, Polled, Withheld};
use crate::policy::base::{Checked, Effect, FOREVER, Field, Mistake, Value};
use crate::policy::http::fence_token::{TOKEN_NAME, is_token};
use crate::policy::http::method::effect_of_method;
use crate::policy::http::{CredentialRule, Headers, Host, sdk};
use crate::policy::limits::Endpoints;
use serde::Deserialize;

const NEEDS_SCOPE: &str = "a write that takes its key from \"parent\" without its credentials needs the option \"scope\", \
    or one user could be replayed another's answer: give the user's id, or null if keys cannot collide";
const NEEDS_KNOWN_ID: &str =
    "option \"lookup\" needs an id that the server knows: pass jobId, or set attemptHeaders";

crate::words!(
    /// Which method of the client was called.
    Mode { Fetch, Send, Stream, Check, Sdk }
);

crate::words!(Redirect { Follow, Manual, Error });

/// A call, as its driver describes it.
pub struct Request {
    pub mode: Mode,
    pub method: String,
    pub destination: Destination,
    pub headers: Headers,
    /// The options of each `client.with`, outermost last.
    pub layers: Value,
    pub init: Value,
    /// The `effect` option in force, or what its function gave.
    pub effect: Value,
    pub parent_headers: Headers,
    /// What the caller chose.
    pub redirect: Option<Redirect>,
    /// Only `fetch` can follow its redirects: a `Request` may hide a dispatcher, and `integrity` spans all hops.
    pub binds_redirects: bool,
    /// The names at the top of its JSON or form, where they were asked for and could be read at once.
    pub body_fields: Option<Vec<String>>,
    /// The body must be read before it can be sent twice.
    pub has_unread_body: bool,
    pub round: Option<Round>,
    pub entropy: Entropy,
}

#[derive(Clone, Copy)]
pub struct Entropy {
    pub id: [u8; 16],
    pub seed: u64,
    /// The client's first call gives it the key of its hashes.
    pub secret: u64,
}

/// The call is one round of a stored job.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Round {
    pub checkpoint: Checkpoint,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub owner: Option<String>,
    pub has_headers: bool,
    /// Its `headers` only pass on the client's, so it is the same caller as a direct call.
    pub headers_are_clients: bool,
    pub has_refresh: bool,
    pub has_gate: bool,
    /// Its `deadlineMs` stands for the default one, and so bounds only waiting.
    pub deadline_is_default: bool,
    /// An earlier round was polling the job.
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Polled | undefined"))]
    pub polled: Option<Polled>,
}

impl Round {
    pub fn has_own_headers(&self) -> bool {
        self.has_headers && !self.headers_are_clients
    }
}

/// Where a job's id came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdSource {
    /// The `jobId` option.
    Chosen,
    /// A header or a `parent`, whose one id may serve several different calls.
    Borrowed,
    Generated,
}

/// A request about a stream that a `resumable` route keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunRequest {
    Attach,
    Stop,
}

impl RunRequest {
    /// A layer knows them by the key on a GET, and by a DELETE that accepts events.
    fn of(request: &Request, parents_key: Option<&str>, own_key: Option<&str>) -> Option<RunRequest> {
        let is_own =
            request.init.is_true("resumable") && (request.init.has("jobId") || parents_key.is_some());
        let is_marked = request.parent_headers.mentions("accept", "text/event-stream");
        match &*request.method {
            "GET" if is_own || parents_key.is_some() && own_key.is_some() => Some(RunRequest::Attach),
            "DELETE" if is_own || parents_key.is_some() && is_marked => Some(RunRequest::Stop),
            _ => None,
        }
    }
}

pub struct Plan {
    pub options: Options,
    pub mode: Mode,
    pub method: String,
    pub destination: Destination,
    pub headers: Headers,
    /// Those of `headers` that are copies of the parent's.
    pub forwarded: Headers,
    pub redirect: Option<Redirect>,
    pub binds_redirects: bool,
    pub effect: Effect,
    pub job_id: String,
    pub id_source: IdSource,
    /// The idempotency key: the job id, unless a parent or a scope says otherwise.
    pub key: String,
    /// The key goes out whatever `attemptHeaders` says.
    pub insists_on_key: bool,
    pub limits: TimeLimits,
    /// A subscription has no end, so the default deadline does not run while it reconnects either.
    pub may_subscribe: bool,
    /// The call itself gave an idle timeout.
    pub guards_any_body: bool,
    pub has_parent: bool,
    /// The fence token that its parent was sent with.
    pub parents_token: Option<String>,
    pub numbering: Option<Numbering>,
    pub round: Option<Round>,
    pub run_request: Option<RunRequest>,
}

impl Plan {
    pub fn new(
        request: Request,
        defaults: &Options,
        endpoints: &Endpoints,
        rule: &CredentialRule,
        host: &Host,
    ) -> Checked<Plan> {
        let (layers, inherited) = (request.layers.items(), &request.parent_headers);
        let layered = layers.iter().try_fold(defaults.clone(), Options::with)?;
        let mut options = layered.for_call(&request.init)?;
        let declared = declared_effect(&request)?;
        let effect = declared.unwrap_or_else(|| default_effect(&request));
        let parent = Parent::read(inherited, options.key_header());

        let own_key = request.headers.get(options.key_header());
        if options.job_id.is_none() && own_key.is_some_and(|key| !is_job_id(key)) {
            return Err(Mistake(format!("header \"{}\" must be {JOB_ID}", options.key_header()).into()));
        }
        let borrows_key = options.job_id.is_none() && own_key.is_none() && parent.job_id.is_some();
        let may_cross_users = borrows_key && effect.changes_state() && !options.has_chosen_scope;
        if may_cross_users && hides_its_user(&request, rule) {
            return Err(NEEDS_SCOPE.into());
        }
        let run_request =
            RunRequest::of(&request, parent.key.filter(|key| own_key.is_none_or(|own| own == *key)), own_key);
        let (job_id, id_source) = match (&options.job_id, own_key.or(parent.job_id)) {
            // `attach` and `stop` share their id with the call that started the run.
            (Some(id), _) if run_request.is_some() => (id.clone(), IdSource::Borrowed),
            (Some(id), _) => (id.clone(), IdSource::Chosen),
            (None, Some(id)) => (id.into(), IdSource::Borrowed),
            (None, None) => (new_id(request.entropy), IdSource::Generated),
        };
        let key = options.job_id.as_deref().or(own_key).or(parent.key).unwrap_or(&job_id).into();

        if parent.numbering.is_some() {
            options.max_attempts = 1;
        }
        if run_request.is_some() {
            // It would tell of the write that started the run.
            options.lookup = None;
        }
        if run_request.is_some() && request.destination.relative.is_some() {
            // Each endpoint is asked, since a run may have failed over.
            options.max_attempts = options.max_attempts.saturating_add(endpoints.0.len() as u32 - 1);
        }
        let default =
            options.deadline.take_if(|_| request.round.as_ref().is_some_and(|it| it.deadline_is_default));
        let limits = TimeLimits {
            given: options.deadline.unwrap_or(FOREVER).min(parent.deadline),
            default: options.deadline.map_or(default.unwrap_or(TimeLimits::default_for(effect)), |_| FOREVER),
            parents_default: parent.default_deadline,
        };
        let parents_token = inherited.get(TOKEN_NAME).filter(|it| borrows_key && is_token(it));
        let plan = Plan {
            limits,
            run_request,
            may_subscribe: effect == Effect::Read
                && request.mode != Mode::Send
                && options.deadline.is_none()
                && !limits.has_given(),
            insists_on_key: own_key.is_some()
                || declared == Some(Effect::Idempotent)
                || request.mode == Mode::Check && request.effect.text() == Some(Effect::Idempotent.word())
                || options.resumable && (request.method != "GET" || options.job_id.is_some()),
            guards_any_body: layers.iter().chain([&request.init]).any(|it| it.has("idleTimeoutMs")),
            has_parent: !inherited.is_empty(),
            parents_token: parents_token.map(String::from),
            numbering: parent.numbering,
            options,
            mode: request.mode,
            method: request.method,
            destination: request.destination,
            forwarded: inherited.filtered(|name| request.headers.get(name) == inherited.get(name)),
            headers: request.headers,
            redirect: request.redirect,
            binds_redirects: request.binds_redirects,
            effect,
            job_id,
            id_source,
            key,
            round: request.round,
        };
        plan.check_lookup(endpoints, host)?;
        plan.check_poll_url(endpoints, host)?;
        Ok(plan)
    }

    /// For a `check` of a `location`, what was withheld from there.
    pub fn withheld(&self) -> Withheld {
        if self.mode == Mode::Check { Withheld::read(self.destination.url.href()) } else { Withheld::Nothing }
    }

    /// Only a call that can wait for a job to end polls it.
    pub fn poll(&self) -> Option<&PollOptions> {
        self.options.poll.as_ref().filter(|_| matches!(self.mode, Mode::Send | Mode::Check))
    }

    /// A stored job's queue knows of one request at a time.
    pub fn may_hedge(&self) -> bool {
        self.options.hedge != Hedge::Off && !self.effect.changes_state() && self.round.is_none()
    }

    /// Whether anything hangs on when an attempt's first content comes.
    pub fn times_content(&self) -> bool {
        self.options.first_content.is_some() || self.may_hedge()
    }

    pub fn can_look_up(&self) -> bool {
        self.options.lookup.is_some() && self.effect.changes_state()
    }

    /// Whether it asks for a stream that may outlive its deadline, which a layer below must then not enforce.
    pub fn asks_for_a_feed(&self) -> bool {
        self.may_subscribe
            && (self.mode == Mode::Stream || self.headers.mentions("accept", "text/event-stream"))
    }

    pub fn sends_attempt_headers_to(&self, origin: &str, host: &Host) -> bool {
        self.options.attempt_headers.unwrap_or_else(|| host.is_same_site(origin))
    }

    pub fn preview(&self) -> PlanPreview {
        PlanPreview {
            job_id: self.job_id.clone(),
            url: self.destination.url.href().into(),
            relative: self.destination.relative.clone(),
            effect: self.effect,
            insists_on_key: self.insists_on_key,
            has_lookup: self.options.lookup.is_some(),
            deadline: self.limits.shortest(),
            deadline_is_default: !self.limits.has_given(),
            max_attempts: self.options.max_attempts,
            max_regenerations: self.options.max_regenerations,
            settle: self.options.settle,
        }
    }

    /// The `poll.url` option, if it is no function.
    fn poll_template(&self) -> Option<&str> {
        if let PollUrl::Template(template) = &self.options.poll.as_ref()?.url { Some(template) } else { None }
    }

    fn check_poll_url(&self, endpoints: &Endpoints, host: &Host) -> Checked {
        let Some(template) = self.poll_template() else { return Ok(()) };
        let endpoint = endpoints.0.first().filter(|_| self.destination.relative.is_some());
        match self.destination.lookup_url(template, "id", endpoint, host) {
            Ok(url) if url.is_http() => Ok(()),
            _ => Err("option \"poll.url\" must be an HTTP URL with no user or password".into()),
        }
    }

    /// A look-up that could never work must be found out before anything is sent.
    fn check_lookup(&self, endpoints: &Endpoints, host: &Host) -> Checked {
        if self.mode == Mode::Check && self.options.lookup.is_none() && self.poll_template().is_none() {
            return Err("check needs the option \"lookup\", or \"poll\" with a URL".into());
        }
        let Some(lookup) = &self.options.lookup else { return Ok(()) };
        let places: Vec<_> = match self.destination.relative {
            Some(_) => endpoints.0.iter().map(Some).collect(),
            None => vec![None],
        };
        for endpoint in places {
            if let Lookup::Template(template) = lookup {
                // A parent's id is not this caller's mistake. A look-up that cannot hold it is left out.
                let id = self.options.job_id.as_deref().unwrap_or("id");
                self.destination.lookup_url(template, id, endpoint, host)?;
            }
            let origin = endpoint.map_or(self.destination.url.origin(), |endpoint| &endpoint.origin);
            let id_reaches_server = self.id_source != IdSource::Generated
                || self.insists_on_key
                || self.sends_attempt_headers_to(origin, host);
            if self.effect.changes_state() && !id_reaches_server {
                return Err(NEEDS_KNOWN_ID.into());
            }
        }
        Ok(())
    }
}

/// Whether the parent says who is calling, and the call passes none of that on.
fn hides_its_user(request: &Request, rule: &CredentialRule) -> bool {
    let credentials = request.parent_headers.filtered(|name| rule.is_credential_header(name));
    let is_forwarded = |(_, value): (&str, &str)| request.headers.iter().any(|(_, own)| own == value);
    !credentials.is_empty() && !credentials.iter().any(is_forwarded)
}

fn declared_effect(request: &Request) -> Checked<Option<Effect>> {
    let field = Field { owner: "", name: "effect", value: &request.effect };
    let effect = Effect::parse(field.text());
    field.require(effect.is_some() || request.effect == Value::Absent, EFFECTS)?;
    Ok(match request.mode {
        Mode::Check if effect == Some(Effect::Generate) && request.init.has("poll") => effect,
        Mode::Check => Some(Effect::Write),
        _ if effect_of_method(&request.method) == Effect::Read && !request.init.has("effect") => None,
        _ => effect,
    })
}

fn default_effect(request: &Request) -> Effect {
    let (path, fields) = (request.destination.url.path(), request.body_fields.as_deref());
    match request.method.as_str() {
        "POST" if request.mode == Mode::Sdk => sdk::effect_of_post(&request.headers, path, fields),
        method => effect_of_method(method),
    }
}

fn new_id(entropy: Entropy) -> String {
    let id = uuid::Builder::from_random_bytes(entropy.id).into_uuid();
    String::from(&*id.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()))
}
