use crate::common::{at, ms, value};
use proptest::prelude::*;
use resilient_fetch::policy::base::clock::as_millis;
use resilient_fetch::policy::base::vocabulary::Reason;
use resilient_fetch::policy::http::wait::allowance::{Reading, Unit};
use resilient_fetch::policy::limits::breaker::{BreakerRule, Health};
use resilient_fetch::policy::limits::fleet_link::{Charge, Grant, Metering, Question, Report};
use resilient_fetch::policy::limits::meter::demand::Demand;
use resilient_fetch::policy::limits::pace::Rate;
use resilient_fetch::policy::server::fleet::{Coordinator, Limits};
use serde_json::json;
use std::time::Duration;

const START: f64 = 1.8e12;
const PLAIN: Limits = Limits::DEFAULT;
const FIFTY: Limits = Limits { rate: Some(Rate { interval: Duration::from_millis(20), burst: 1 }), ..PLAIN };
const BREAKER: Limits = Limits {
    breaker: Some(BreakerRule { failures: 2, successes: 1, open_for: Duration::from_secs(30) }),
    ..PLAIN
};

fn question(time_left: Option<f64>, reports: &[Report]) -> Question {
    Question {
        origin: "https://a.test".into(),
        lane: 1,
        time_left: time_left.map(ms),
        reports: reports.into(),
        charge: None,
    }
}

fn report(ago: f64, health: Health, hold: Option<f64>) -> Report {
    let (origin, refused) = ("https://a.test".into(), hold.is_some());
    Report {
        origin,
        lane: 1,
        ticket: 0.0,
        is_retry: false,
        health,
        hold: hold.map(ms),
        refused,
        sent_ago: ms(ago),
        ended_ago: ms(ago),
        metering: None,
    }
}

/// A success that says that nothing is left.
fn exhausted(hold: Option<f64>) -> Report {
    Report { refused: false, ..report(0.0, Health::Up, hold) }
}

fn ask(coordinator: &mut Coordinator, limits: Limits, now: f64, reports: &[Report]) -> Grant {
    coordinator.ask(&question(None, reports), limits, at(now))
}

fn restarted(coordinator: &mut Coordinator, now: f64) -> Coordinator {
    let mut next = Coordinator::default();
    coordinator.take_unsaved(at(now)).unwrap().into_iter().for_each(|pause| next.restore(pause, at(now)));
    next
}

#[test]
fn a_call_that_could_not_wait_takes_no_time_from_the_others() {
    let mut coordinator = Coordinator::default();
    (0..100).for_each(|_| _ = ask(&mut coordinator, FIFTY, START, &[]));
    assert!(coordinator.ask(&question(Some(2500.0), &[]), FIFTY, at(START)).refused);
    assert_eq!(ask(&mut coordinator, FIFTY, START, &[]).wait, ms(2000));
}

#[test]
fn retries_are_paid_for_by_the_calls_after_them() {
    let retries = vec![Report { is_retry: true, ..report(0.0, Health::Up, None) }; 5];
    assert_eq!(ask(&mut Coordinator::default(), FIFTY, START, &retries).wait, ms(100));
}

#[test]
fn the_backlog_is_bounded() {
    let mut coordinator = Coordinator::default();
    let full =
        (0..20_000).position(|_| ask(&mut coordinator, FIFTY, START, &[]).reason == Some(Reason::QueueFull));
    assert_eq!(full, Some(10_001));
}

#[test]
fn a_probe_that_never_reports_cannot_wedge_the_breaker() {
    let (mut coordinator, down) = (Coordinator::default(), report(0.0, Health::Down, None));
    let refusal = ask(&mut coordinator, BREAKER, START, &[down.clone(), down]);
    assert_eq!((refusal.reason, refusal.wait), (Some(Reason::CircuitOpen), ms(30_000)));
    assert!(!ask(&mut coordinator, BREAKER, START + 30_000.0, &[]).refused);
    // A success from before it opened is no probe.
    assert!(ask(&mut coordinator, BREAKER, START + 34_999.0, &[report(34_999.0, Health::Up, None)]).refused);
    let now = START + 35_000.0;
    let ticket = ask(&mut coordinator, BREAKER, now, &[]).ticket;
    let old_failure = report(35_001.0, Health::Down, None);
    let late_news = [Report { ticket, ..report(1.0, Health::Up, None) }, old_failure.clone(), old_failure];
    assert!(!ask(&mut coordinator, BREAKER, now + 1.0, &late_news).refused);
    assert!(!ask(&mut coordinator, BREAKER, now + 1.0, &[]).refused);
}

#[test]
fn an_open_breaker_a_hold_and_a_slow_rate_outlast_the_coordinators_memory() {
    let slow = Limits { rate: Some(Rate { interval: ms(30_000), burst: 1 }), ..PLAIN };
    for (limits, reports) in [
        (BREAKER, vec![report(0.0, Health::Down, None); 2]),
        (PLAIN, vec![exhausted(Some(30_000.0))]),
        (slow, vec![]),
    ] {
        let mut coordinator = Coordinator::default();
        ask(&mut coordinator, limits, START, &reports);
        let now = START + 10_000.0;
        assert_eq!(ask(&mut restarted(&mut coordinator, now), limits, now, &[]).wait, ms(20_000));
    }
}

#[test]
fn a_used_up_allowance_is_tried_before_it_fails_a_call_unsent() {
    let hurried = |coordinator: &mut Coordinator, now, reports: &[Report]| {
        coordinator.ask(&question(Some(30_000.0), reports), PLAIN, at(START + now))
    };
    for is_refused in [false, true] {
        let mut coordinator = Coordinator::default();
        assert_eq!(ask(&mut coordinator, PLAIN, START, &[exhausted(Some(600_000.0))]).wait, ms(600_000));
        let mut coordinator = restarted(&mut coordinator, START + 20_000.0);
        assert_eq!(hurried(&mut coordinator, 20_000.0, &[]), Grant::default());
        let news = if is_refused { report(50.0, Health::Unclear, Some(580_000.0)) } else { exhausted(None) };
        assert_eq!(hurried(&mut coordinator, 20_050.0, &[news]).refused, is_refused);
        let mut coordinator = restarted(&mut coordinator, START + 40_000.0);
        assert_eq!(hurried(&mut coordinator, 40_000.0, &[]).refused, is_refused);
        assert_eq!(ask(&mut coordinator, PLAIN, START + 40_000.0, &[]).wait.is_zero(), !is_refused);
    }
}

fn costing(lane: u32, cost: f64) -> Charge {
    Charge { lane, id: cost as u32, demand: Demand { cost: Some(cost), ..Demand::default() } }
}

/// Of 60,000 tokens a minute on lane 1, this many are left.
fn tokens_left(remaining: f64, reset: f64) -> Report {
    let metering = Metering {
        charge: costing(1, 1.0),
        booked_at: None,
        accepted: Some(true),
        readings: vec![Reading { unit: Unit::Tokens, limit: 60_000.0, remaining, reset: ms(reset) }],
        limited_for: None,
        is_slow: true,
    };
    Report { metering: Some(metering), ..exhausted(None) }
}

#[test]
fn calls_are_booked_in_order_as_tokens_come_back_and_hold_no_other_model() {
    let mut coordinator = Coordinator::default();
    ask(&mut coordinator, PLAIN, START, &[tokens_left(3000.0, 57_000.0)]);
    let waits = [(1, 9000.0), (1, 1000.0), (2, 1000.0)].map(|(lane, cost)| {
        let question = Question { charge: Some(costing(lane, cost)), ..question(None, &[]) };
        coordinator.ask(&question, PLAIN, at(START)).wait
    });
    assert_eq!(waits, [ms(9000), ms(10_000), ms(0)]);
}

#[test]
fn a_meter_alone_neither_fails_a_call_nor_puts_it_off_for_days() {
    for (reset, time_left) in [(57_000.0, Some(5000.0)), (1e9, None)] {
        let question = question(time_left, &[tokens_left(3000.0, reset)]);
        let question = Question { charge: Some(costing(1, 9000.0)), ..question };
        let grant = Coordinator::default().ask(&question, PLAIN, at(START));
        assert_eq!((grant.refused, grant.wait), (false, ms(0)));
    }
}

#[test]
fn a_minutes_limits_outlast_the_coordinators_memory() {
    for rate_limit in [json!({ "tokensPerMinute": 1000 }), json!({ "perMinute": 2 })] {
        let limits = Limits::read(&value(json!({ "rateLimit": rate_limit }))).unwrap();
        let question = Question { charge: Some(costing(1, 500.0)), ..question(None, &[]) };
        let mut coordinator = Coordinator::default();
        assert_eq!(
            [0; 3].map(|_| coordinator.ask(&question, limits, at(START)).wait),
            [0, 0, 30_100].map(ms)
        );
        let now = START + 10_000.0;
        assert_eq!(restarted(&mut coordinator, now).ask(&question, limits, at(now)).wait, ms(50_100));
    }
}

#[test]
fn a_later_releases_word_for_health_says_nothing() {
    assert_eq!(value(json!("degraded")).read(), Ok(Health::Unclear));
}

/// Twice as many calls as the origin takes arrive for a minute. Returns how many it accepted and refused.
fn overload(per_second: f64) -> (f64, f64) {
    let (mut coordinator, mut refused_at, mut booked) = (Coordinator::default(), Vec::new(), Vec::new());
    let (mut tokens, mut accepted, mut refused, mut owed) = (per_second, 0.0, 0.0, 0.0);
    for now in (0..60_000).map(|tick| START + f64::from(tick)) {
        tokens = (tokens + per_second / 1000.0).min(per_second);
        owed += per_second / 500.0;
        while owed >= 1.0 {
            owed -= 1.0;
            let told = |at: f64| report(now - at, Health::Unclear, Some(1000.0));
            let reports: Vec<Report> = refused_at.drain(..).map(told).collect();
            let grant = coordinator.ask(&question(Some(5000.0), &reports), PLAIN, at(now));
            booked.extend((!grant.refused).then_some(now + as_millis(grant.wait)));
        }
        for _ in booked.extract_if(.., |at| *at <= now) {
            if tokens >= 1.0 {
                (tokens, accepted) = (tokens - 1.0, accepted + 1.0);
            } else {
                refused += 1.0;
                refused_at.push(now);
            }
        }
    }
    (accepted, refused)
}

#[test]
fn the_cool_down_keeps_an_origin_busy_and_spares_it_most_refusals() {
    for per_second in [10.0, 50.0, 200.0] {
        let ((accepted, refused), capacity) = (overload(per_second), 60.0 * per_second);
        println!("{per_second} a second: {accepted} accepted and {refused} refused");
        // Unpaced, the origin would refuse as many as it can take.
        assert!(
            accepted > 0.85 * capacity && refused < 0.25 * capacity,
            "{per_second}: {accepted}, {refused}"
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_call_goes_inside_a_known_hold_or_too_close_to_another(
        calls in prop::collection::vec((0..60u32, prop::option::weighted(0.05, 1..3000u32)), 1..200),
    ) {
        let (mut coordinator, mut now, mut held_until, mut last) = (Coordinator::default(), START, 0.0f64, 0.0);
        for (pause, hold) in calls {
            now += f64::from(pause);
            let hold = hold.map(f64::from);
            held_until = held_until.max(now + hold.unwrap_or(0.0));
            let at = now + as_millis(ask(&mut coordinator, FIFTY, now, &[exhausted(hold)]).wait);
            prop_assert!(at >= held_until && at - last >= 19.99);
            last = at;
        }
    }
}
