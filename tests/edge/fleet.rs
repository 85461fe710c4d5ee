use proptest::prelude::*;
use resilient_fetch::policy::edge::fleet::{Coordinator, Grant, Limits};
use resilient_fetch::policy::protect::breaker::{BreakerRule, Health};
use resilient_fetch::policy::protect::fleet_link::{Question, Report};
use resilient_fetch::policy::protect::pace::Rate;
use resilient_fetch::policy::vocabulary::Reason;

const START: f64 = 1.8e12;
const PLAIN: Limits = Limits { rate: None, breaker: None, cooldown: true };
const FIFTY: Limits = Limits { rate: Some(Rate { interval: 20.0, burst: 1.0 }), ..PLAIN };
const BREAKER: Limits =
    Limits { breaker: Some(BreakerRule { failures: 2, successes: 1, open_for: 30_000.0 }), ..PLAIN };

fn question(time_left: f64, reports: &[Report]) -> Question {
    Question { origin: "https://a.test".into(), lane: 1, time_left, reports: reports.into() }
}

fn report(at: f64, health: Health, hold: Option<f64>) -> Report {
    let (origin, refused) = ("https://a.test".into(), hold.is_some());
    Report { origin, lane: 1, ticket: 0.0, is_retry: false, health, hold, refused, sent_at: at, ended_at: at }
}

fn ask(coordinator: &mut Coordinator, limits: Limits, now: f64, reports: &[Report]) -> Grant {
    coordinator.ask(&question(f64::INFINITY, reports), limits, now)
}

fn restarted(coordinator: &mut Coordinator, now: f64) -> Coordinator {
    let mut next = Coordinator::default();
    coordinator.take_unsaved(now).unwrap().into_iter().for_each(|pause| next.restore(pause, now));
    next
}

#[test]
fn a_call_that_could_not_wait_takes_no_time_from_the_others() {
    let mut coordinator = Coordinator::default();
    (0..100).for_each(|_| _ = ask(&mut coordinator, FIFTY, START, &[]));
    assert!(coordinator.ask(&question(2500.0, &[]), FIFTY, START).refused);
    assert_eq!(ask(&mut coordinator, FIFTY, START, &[]).wait, 2000.0);
}

#[test]
fn retries_are_paid_for_by_the_calls_after_them() {
    let retries = vec![Report { is_retry: true, ..report(START, Health::Up, None) }; 5];
    assert_eq!(ask(&mut Coordinator::default(), FIFTY, START, &retries).wait, 100.0);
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
    let (mut coordinator, down) = (Coordinator::default(), report(START, Health::Down, None));
    let refusal = ask(&mut coordinator, BREAKER, START, &[down.clone(), down.clone()]);
    assert_eq!((refusal.reason, refusal.wait), (Some(Reason::CircuitOpen), 30_000.0));
    assert!(!ask(&mut coordinator, BREAKER, START + 30_000.0, &[]).refused);
    // A success from before it opened is no probe.
    assert!(ask(&mut coordinator, BREAKER, START + 34_999.0, &[report(START, Health::Up, None)]).refused);
    let now = START + 35_000.0;
    let ticket = ask(&mut coordinator, BREAKER, now, &[]).ticket;
    let late_news = [Report { ticket, ..report(now, Health::Up, None) }, down.clone(), down];
    assert!(!ask(&mut coordinator, BREAKER, now + 1.0, &late_news).refused);
    assert!(!ask(&mut coordinator, BREAKER, now + 1.0, &[]).refused);
}

#[test]
fn an_open_breaker_a_hold_and_a_slow_rate_outlast_the_coordinators_memory() {
    let slow = Limits { rate: Some(Rate { interval: 30_000.0, burst: 1.0 }), ..PLAIN };
    for (limits, reports) in [
        (BREAKER, vec![report(START, Health::Down, None); 2]),
        (PLAIN, vec![report(START, Health::Unclear, Some(30_000.0))]),
        (slow, vec![]),
    ] {
        let mut coordinator = Coordinator::default();
        ask(&mut coordinator, limits, START, &reports);
        let now = START + 10_000.0;
        assert_eq!(ask(&mut restarted(&mut coordinator, now), limits, now, &[]).wait, 20_000.0);
    }
}

/// Twice as many calls as the origin takes arrive for a minute. Returns how many it accepted and refused.
fn overload(per_second: f64) -> (f64, f64) {
    let (mut coordinator, mut reports, mut booked) = (Coordinator::default(), Vec::new(), Vec::new());
    let (mut tokens, mut accepted, mut refused, mut owed) = (per_second, 0.0, 0.0, 0.0);
    for now in (0..60_000).map(|tick| START + f64::from(tick)) {
        tokens = (tokens + per_second / 1000.0).min(per_second);
        owed += per_second / 500.0;
        while owed >= 1.0 {
            owed -= 1.0;
            let grant = coordinator.ask(&question(5000.0, &std::mem::take(&mut reports)), PLAIN, now);
            booked.extend((!grant.refused).then_some(now + grant.wait));
        }
        for _ in booked.extract_if(.., |at| *at <= now) {
            if tokens >= 1.0 {
                (tokens, accepted) = (tokens - 1.0, accepted + 1.0);
            } else {
                refused += 1.0;
                reports.push(report(now, Health::Unclear, Some(1000.0)));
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
        assert!(accepted > 0.6 * capacity && refused < 0.4 * capacity, "{per_second}: {accepted}, {refused}");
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
            let at = now + ask(&mut coordinator, FIFTY, now, &[report(now, Health::Unclear, hold)]).wait;
            prop_assert!(at >= held_until && at - last >= 19.99);
            last = at;
        }
    }
}
