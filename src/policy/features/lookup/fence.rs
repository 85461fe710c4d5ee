//! A 404 proves nothing, as the write may still be on its way. A ledger that has shut out every such copy has proved that
//! it failed, and gives a token for the next send. docs/protocol.md has the messages.

use super::Contest;
use crate::policy::base::{Cause, Effect, Instant, Reason, StoppedBy, Value, Verdict, from_millis};
use crate::policy::call::{InitParts, Lookup, Mode, Outgoing};
use crate::policy::http::KeyUse;
use crate::policy::http::fence_token::{TOKEN_NAME, is_token};
use crate::policy::job::evidence::{Question, Version};
use crate::policy::job::progress::Start;
use crate::policy::job::{AttemptEnd, Doubt, Job, Standing, Step, claims, stop};
use crate::policy::limits::Target;

/// Two tabs that keep fencing each other must come to an end.
const MOST_REPEATS: u32 = 3;
/// What follows the key in the `{jobId}` of a look-up that asks for a fence.
pub(super) const MARK: &str = "§";

/// What a 404 has said of a fence, from the least to the most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    /// It was asked for and not given.
    Withheld,
    /// The job is older than the ledger remembers.
    TooLate,
    #[default]
    NotOffered,
    Offered,
    Raised,
}

#[derive(Default)]
struct Token {
    text: String,
    repeats: u32,
}

pub fn add_token(job: &mut Job, outgoing: &mut Outgoing) {
    if job.plan.effect.changes_state() && !outgoing.headers.has(job.plan.options.key_header()) {
        job.progress.start = Start::Keyless;
    }
    // A ledger need only remember as far back as the first send, however long that waited.
    let is_first = !job.progress.has_tried() && job.progress.evidence.standing() == Standing::NotApplied;
    if is_first && job.plan.options.started_at.is_none() && matches!(job.progress.start, Start::At(_)) {
        job.progress.start = Start::At(job.now);
    }
    let own = job.extensions.get::<Token>().map(|token| token.text.as_str());
    let Some(token) = own.or(job.plan.parents_token.as_deref()) else { return };
    if job.shared.host.is_same_site(outgoing.url.origin()) {
        outgoing.headers.set(TOKEN_NAME, token);
    } else {
        // A new header would fail the preflight.
        outgoing.url = outgoing.url.with_last_parameter(TOKEN_NAME, token);
        outgoing.parts = InitParts::BodyAndFields;
    }
}

/// Says whether the request is to go once more, with a token that its refusal has brought.
pub fn weigh_refusal(job: &mut Job, end: &AttemptEnd) -> bool {
    let is_own_write = job.plan.effect.changes_state() && !job.plan.has_parent;
    let Some(head) = end.head().filter(|_| is_own_write && end.found.verdict == Verdict::Refused) else {
        return false;
    };
    let given = Some(head.headers.get(TOKEN_NAME).unwrap_or(end.json.text_of("fence")))
        .filter(|it| head.status == 428 && is_token(it));
    if let Some(given) = given {
        let token = job.extension::<Token>();
        // Refused with the token just sent, the request is behind a layer that drops it.
        if token.text != given && token.repeats < MOST_REPEATS {
            (token.text, token.repeats) = (given.into(), token.repeats + 1);
            doubt_unseen_copy(job, end.attempt.target);
            return true;
        }
    }
    // A request that is still running may give the key up. One that is known to have been applied never will.
    let is_taken = end.found.cause.reason == Some(Reason::KeyConflict)
        && job.caller.identity.is_some_and(|it| job.shared.memory.has_applied_another(&it));
    if is_taken && head.is_from_ledger() && job.progress.evidence.doubt().is_some() {
        job.progress.evidence.rule_out();
    }
    let is_other_running = job.extensions.get::<Contest>().is_some_and(|it| it.is_other_running);
    if is_other_running && job.progress.evidence.standing() == Standing::OtherApplied {
        // With no fence to be had, another look-up could prove no more.
        job.plan.options.lookup = None;
        job.cast_doubt(Some(end.attempt.target));
    }
    // Any other copy has the same credentials and content, so it would be refused for them too.
    let is_final = matches!(head.status, 401 | 403) || is_taken;
    if given.is_some() || head.is_from_ledger() && !is_final {
        doubt_unseen_copy(job, end.attempt.target);
    }
    false
}

/// Whether a fence at `target` could prove anything of this job.
pub(super) fn may_prove(job: &Job, target: Target) -> bool {
    let plan = &job.plan;
    let is_check = plan.mode == Mode::Check;
    // A `check` with no `startedAt` has its start from a call that this client saw leave.
    let is_keyed = job.context(target).key != KeyUse::Unsent || is_check && plan.options.started_at.is_none();
    matches!(job.progress.start, Start::At(_))
        && matches!(plan.options.lookup, Some(Lookup::Template(_)))
        && is_keyed
        && !plan.has_parent
        && plan.options.key_header() == "idempotency-key"
        && job.progress.evidence.doubt().is_none_or(|doubt| !doubt.is_of_identity())
        // A scoped key takes in the request, which a check does not have. And a call that is running will send again.
        && !(is_check && (plan.options.scope.is_some() || claims::claim_of(job).is_some()))
}

/// An `idempotent` write can be sent again without one.
pub(super) fn is_wanted_at_once(job: &Job) -> bool {
    job.plan.effect != Effect::Idempotent
        || job.progress.evidence.doubt().is_some_and(|doubt| doubt.question == Question::UnseenCopy)
}

/// Reads the body of a look-up's 404.
pub(super) fn read(job: &mut Job, json: &Value, received_at: Instant, is_marked: bool) -> State {
    let remembers = json.get("remembersMs").number().filter(|span| *span >= 0.0);
    let (Start::At(start), Some(remembers)) = (job.progress.start, remembers) else {
        return if is_marked { State::Withheld } else { State::NotOffered };
    };
    let token = Some(json.text_of("fence")).filter(|token| is_marked && is_token(token));
    if let Some(token) = token {
        job.extension::<Token>().text = token.into();
    }
    // The steady clock stops while a device sleeps, and the wall clock can be set back.
    let age = job.now.steady.since(start.steady).max(job.now.wall.since(start.wall));
    let age = age.saturating_sub(job.now.steady.since(received_at));
    match token {
        _ if age >= from_millis(remembers) => State::TooLate,
        Some(_) => State::Raised,
        None if is_marked => State::Withheld,
        None => State::Offered,
    }
}

/// The fence is up, so nothing that was sent has been applied, or will be.
pub(super) fn rule_out(job: &mut Job, doubt: Doubt) -> Step<()> {
    let progress = &mut job.progress;
    progress.evidence.rule_out();
    progress.start = Start::At(job.now);
    // The other request is out of the way.
    if doubt.about != Version::This {
        progress.cause = Cause::default();
    }
    if job.plan.mode == Mode::Check {
        progress.cause.reason =
            progress.cause.reason.filter(|reason| reason.is_transient()).or(Some(Reason::Network));
        return stop(StoppedBy::NotRetryable);
    }
    Ok(())
}

/// Where the runtime resends by itself, the copy that was refused may have been the second, and the first may yet land.
fn doubt_unseen_copy(job: &mut Job, target: Target) {
    let is_unapplied =
        matches!(job.progress.evidence.standing(), Standing::NotApplied | Standing::RuledOut(_));
    if job.shared.host.resends_unseen && is_unapplied && may_prove(job, target) {
        let doubt = Doubt { question: Question::UnseenCopy, ..Doubt::new(job.now.steady, Some(target)) };
        job.progress.evidence.cast_doubt(doubt);
    }
}
