//! Who a job is for, and which of the client's `headers` go with each of its requests.

use super::protocol::Identify;
use super::{Action, End, Event, Job, Outlook, Purpose, Step, Task, Wanted};
use crate::policy::base::{Cause, Instant, Reason, StoppedBy};
use crate::policy::call::audience::Reach;
use crate::policy::call::options::login::HeaderSource;
use crate::policy::call::{Identity, Login, Round};
use crate::policy::http::{Head, Headers, Url};
use crate::policy::limits::Target;
use crate::policy::limits::lane_key::LaneSeed;

#[derive(Default)]
pub struct Caller {
    /// As it was at the start. No request leaves under another.
    pub owner: Option<String>,
    /// `None` until it is worked out, and for a read that no later call can name.
    pub identity: Option<Identity>,
    pub lane: LaneSeed,
    /// The one that its body names.
    pub model: Option<String>,
    /// What `headers` gave when it was asked who is calling, for a request that leaves in the same turn.
    pub fresh_headers: Option<Headers>,
    /// Sends and look-ups so far, less the redirects that they followed.
    pub requests: u32,
    /// Credentials that a server has taken in this turn.
    pub accepted: Option<Signature>,
}

/// Which credentials a request carried.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Credentials {
    /// None that a refresh would change.
    #[default]
    Foreign,
    /// The client's `headers` are not for this origin.
    Withheld,
    /// The client's `headers`, which nothing can change.
    Fixed,
    Renewable(Signature),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signature {
    /// A hash of what `headers` gave.
    pub headers: u64,
    /// The client's serial number from before it was asked.
    pub asked_at: u64,
}

pub struct Signed {
    pub headers: Headers,
    pub credentials: Credentials,
}

impl Credentials {
    pub fn are_the_users(self) -> bool {
        matches!(self, Credentials::Fixed | Credentials::Renewable(_))
    }

    /// A refusal may well be for want of the headers, which only the app's developer can mend.
    pub fn explain(self, cause: &mut Cause) {
        if self == Credentials::Withheld && matches!(cause.http_status, Some(401 | 403)) {
            cause.provider_code = Some("headers_withheld".into());
        }
    }
}

pub fn asks_headers(job: &Job) -> bool {
    job.shared.login.headers == HeaderSource::Function
        || job.plan.round.as_ref().is_some_and(|round| round.has_headers)
}

/// A stored job's queue watches its owner itself.
pub fn asks_owner(job: &Job) -> bool {
    job.shared.login.has_owner() && job.plan.round.is_none()
}

pub fn has_refresh(job: &Job) -> bool {
    job.shared.login.has_refresh || job.plan.round.as_ref().is_some_and(|round| round.has_refresh)
}

/// Asks `headers` about this URL, if there is one, and then `owner`. `None` if they threw.
pub async fn ask_login(task: &mut Task, headers_for: Option<&str>) -> Step<Option<Login>> {
    let owner = asks_owner(task);
    if headers_for.is_none() && !owner {
        return Ok(Some(Login::default()));
    }
    task.act(Action::Identify(Identify { headers_for: headers_for.map(String::from), owner }));
    let event = task.wait(Wanted::Login, Instant::NEVER).await?;
    Ok(if let Some(Event::Identified(login)) = event { login } else { None })
}

pub fn is_another_owner(job: &Job, login: &Login) -> bool {
    asks_owner(job) && login.owner != job.caller.owner
}

/// The credentials for a request to `url`. `None` if `headers` or `owner` threw.
pub async fn sign(task: &mut Task, target: Target, url: Option<&Url>) -> Step<Option<Signed>> {
    let (reach, asked_at) = (url.and_then(|url| reach(task, target, url)), task.shared.next_serial());
    let asked_about =
        url.filter(|_| asks_headers(task) && reach.is_some_and(|reach| reach != Reach::Withheld));
    let login = match task.caller.fresh_headers.take().filter(|_| asked_about.is_some()) {
        Some(headers) => Some(Login { headers, ..Login::default() }),
        None => ask_login(task, asked_about.map(Url::href)).await?,
    };
    let Some(login) = login else { return Ok(None) };
    if is_another_owner(task, &login) {
        task.progress.cause = Cause::default();
        return Err(end_for_sign_in(task));
    }
    Ok(Some(signed(task, target, reach, login, asked_at)))
}

pub fn note_answer(job: &mut Job, credentials: Credentials, head: &Head) {
    if let Credentials::Renewable(signature) = credentials
        && head.status != 401
    {
        job.caller.accepted = Some(signature);
    }
}

/// A 401 stands. A send's is the cause already, and a look-up's becomes it only now.
pub fn end_unauthorized(job: &mut Job, purpose: Purpose, refused: Credentials) -> End {
    if purpose == Purpose::Lookup {
        job.progress.cause = Cause { http_status: Some(401), ..Cause::default() };
    }
    refused.explain(&mut job.progress.cause);
    end_for_sign_in(job)
}

/// Whatever the server last said, nobody is following the job any more.
fn end_for_sign_in(job: &mut Job) -> End {
    let progress = &mut job.progress;
    (progress.cause.reason, progress.retry_at, progress.outlook) =
        (Some(Reason::Auth), None, Outlook::Hopeless);
    progress.evidence.note_working(false);
    End::Stopped(StoppedBy::NotRetryable)
}

/// `None` for a request that no login is for, such as one to a standby or to a look-up on another origin.
fn reach(job: &Job, target: Target, url: &Url) -> Option<Reach> {
    let (shared, composer) = (&*job.shared, job.composer(target));
    let has_own_headers = job.plan.round.as_ref().is_some_and(Round::has_own_headers);
    let is_listed = shared.audience.lists(url.origin()) && composer.is_own_origin(url) && !has_own_headers;
    if !composer.is_signed(url) && !is_listed {
        None
    } else if has_own_headers {
        Some(Reach::Allowed)
    } else {
        Some(shared.audience.reach(url.origin(), job.endpoints(), &shared.host))
    }
}

fn signed(job: &Job, target: Target, reach: Option<Reach>, asked: Login, asked_at: u64) -> Signed {
    let source = &job.shared.login.headers;
    let has_headers = *source != HeaderSource::None;
    let unsigned = |credentials| Signed { headers: Headers::default(), credentials };
    let Some(reach) = reach else { return unsigned(Credentials::Foreign) };
    if reach == Reach::Withheld || reach == Reach::IfUrlIsRead && has_headers && !asked.has_read_url {
        return unsigned(if has_headers { Credentials::Withheld } else { Credentials::Foreign });
    }
    let headers = match source {
        HeaderSource::Fixed(headers) if !asks_headers(job) => headers.clone(),
        _ => asked.headers,
    };
    // A pooled key goes over them, and is set aside if it is refused.
    let credentials = if target.key.is_some() {
        Credentials::Foreign
    } else if has_refresh(job) || asks_headers(job) {
        Credentials::Renewable(Signature { headers: job.shared.identifier().hash(&headers), asked_at })
    } else if headers.is_empty() {
        Credentials::Foreign
    } else {
        Credentials::Fixed
    };
    Signed { headers, credentials }
}
