//! Reads what `pkg-template/queue/policy.ts` passes in.

use crate::policy::job::Carry;
use crate::policy::protect::endpoints::Target;
use crate::policy::queue::{Earlier, Ending, Event, Report, RoundPlan, Terms, read_cause};
use crate::policy::value::Value;
use crate::policy::vocabulary::{Effect, Phase, State, StoppedBy};

fn carry(given: &Value) -> Option<Carry> {
    let (count, pinned) = (|name| given.number_of(name) as u32, given.get("target"));
    let part = |name| pinned.get(name).number().map(|number| number as u32);
    let target = Target { endpoint: part("endpoint").map(|index| index as usize), key: part("key") };
    given.is_map().then(|| Carry {
        attempts: count("attempts"),
        possibly_billed: count("possiblyBilled"),
        doubtful: given.is_true("doubtful"),
        accepted: given.is_true("accepted"),
        overruled: given.is_true("overruled"),
        target: pinned.is_map().then_some(target),
    })
}

pub fn terms(given: &Value) -> Terms {
    Terms {
        effect: Effect::parse(given.text_of("effect")).unwrap_or(Effect::Write),
        has_lookup: given.is_true("hasLookup"),
        deadline: given.number_of("deadlineMs"),
        attempts_per_round: given.number_of("maxAttempts") as u32,
        regenerations: given.number_of("maxRegenerations") as u32,
        settle: given.get("settleMs").number(),
    }
}

pub fn earlier(given: &Value) -> Earlier {
    Earlier {
        resumed: given.is_true("resumed"),
        state: State::parse(given.text_of("state")),
        retry_at: given.number_of("retryAt"),
        carry: carry(given.get("carry")),
    }
}

fn round(given: &Value) -> RoundPlan {
    RoundPlan {
        order: given.number_of("order"),
        began_at: given.number_of("beganAt"),
        carry: carry(given.get("carry")).unwrap_or_default(),
        deadline: given.number_of("deadlineMs"),
        max_attempts: given.number_of("maxAttempts") as u32,
        max_regenerations: given.number_of("maxRegenerations") as u32,
        as_write: given.is_true("asWrite"),
    }
}

fn report(given: &Value) -> Report {
    let status = given.get("status");
    Report {
        carry: carry(given.get("carry")),
        absent: given.is_true("absent"),
        phase: Phase::parse(status.text_of("phase")),
        cause: read_cause(status),
        retry_at: status.number_of("retryAt"),
        not_before: given.number_of("notBefore"),
    }
}

pub fn event(given: &Value, next_order: &mut dyn FnMut() -> f64) -> Event {
    let (round, status) = (round(given.get("round")), given.get("report").get("status"));
    let report = report(given.get("report"));
    match given.text_of("kind") {
        "take" => Event::Take { hurried: given.is_true("hurried") },
        kind @ ("send" | "lookup") => Event::Gate { round, report, is_send: kind == "send" },
        "rest" => Event::Rest { round, report },
        "end" => {
            let state = State::parse(status.text_of("state")).unwrap_or(State::Unknown);
            let stopped_by = StoppedBy::parse(status.text_of("stoppedBy"));
            Event::End { round, report, ending: Ending { state, stopped_by } }
        }
        "cancel" => Event::Cancel,
        "retry" => Event::Retry { force: given.is_true("force"), order: next_order() },
        "dismiss" => Event::Dismiss,
        _ => Event::Newest(given.number_of("order")),
    }
}
