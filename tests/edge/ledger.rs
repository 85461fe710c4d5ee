use crate::common::{at, ms, value};
use proptest::prelude::*;
use resilient_fetch::policy::server::admin::{OpenState, open_state};
use resilient_fetch::policy::server::ledger::{Change, Row, review_gap, step, step_while_locked};
use resilient_fetch::policy::server::order::{Command, Expiry, Finding, KeyState, Order, Receipt};
use serde::de::IgnoredAny;
use serde_json::json;

const TTL: f64 = 1e9;
const DAY: f64 = 86_400_000.0;

struct Key {
    row: Option<Row>,
    now: f64,
    expiry: Expiry,
}

impl Default for Key {
    fn default() -> Key {
        Key { row: None, now: 0.0, expiry: Expiry::new(ms(1000), ms(TTL)) }
    }
}

impl Key {
    fn order(&mut self, token: &str, command: Command, content: Option<IgnoredAny>) -> Receipt {
        let order = Order { command, token: token.into(), expiry: self.expiry, content };
        let step = step(self.row.as_ref(), &order, at(self.now));
        match step.change {
            Change::None => {}
            Change::Replace { row } | Change::Update { row } => self.row = Some(row),
            Change::Delete => self.row = None,
        }
        step.receipt
    }

    fn ask(&mut self, token: &str, command: Command) -> Finding {
        self.order(token, command, Some(IgnoredAny)).finding.unwrap()
    }

    /// A refusal that leaves nothing to remember.
    fn forget(&mut self, token: &str) {
        self.order(token, finish(KeyState::Released, 0.0), None);
    }

    fn fence(&mut self) -> Option<String> {
        self.order("reader", Command::Fence, None).fence
    }

    fn keeping(ttl: f64, keep_unknown: f64) -> Key {
        let expiry = Expiry { keep_unknown: Some(ms(keep_unknown)), ..Expiry::new(ms(1000), ms(ttl)) };
        Key { expiry, ..Key::default() }
    }

    fn open_state(&self) -> Option<OpenState> {
        open_state(self.row.as_ref()?, at(self.now))
    }

    fn shown_fingerprint(&mut self) -> Option<String> {
        self.order("reader", Command::Read, None).fingerprint
    }
}

fn claim() -> Command {
    Command::claim("a", false)
}

fn claim_of(fingerprint: &str, canonical: Option<&str>, fence: Option<String>) -> Command {
    let (fingerprint, canonical) = (fingerprint.into(), canonical.map(Into::into));
    Command::Claim { fingerprint, canonical, fence, job: None, resumes: false }
}

fn claim_with(fence: &Option<String>) -> Command {
    claim_of("a", None, fence.clone())
}

fn resume() -> Command {
    Command::claim("a", true)
}

fn finish(state: KeyState, wait: f64) -> Command {
    Command::finish(state, Some(ms(wait)))
}

#[test]
fn a_silent_run_turns_doubtful_and_its_late_word_is_believed() {
    let mut key = Key::default();
    key.ask("first", claim());
    key.now = 999.0;
    assert_eq!(key.ask("second", claim()), Finding::Running);
    key.now = 1000.0;
    assert_eq!(key.ask("second", claim()), Finding::Doubtful);
    key.ask("first", finish(KeyState::Applied, 0.0));
    assert_eq!(key.ask("second", claim()), Finding::Applied);
    key.now += TTL;
    assert_eq!(key.ask("second", claim()), Finding::Granted);
}

#[test]
fn a_run_that_was_taken_over_no_longer_speaks_for_the_key() {
    let mut key = Key::default();
    key.ask("first", resume());
    key.now = 1000.0;
    assert_eq!(key.ask("second", resume()), Finding::TakenOver);
    key.forget("first");
    assert_eq!(key.ask("third", resume()), Finding::Running);
}

#[test]
fn the_servers_wait_outlasts_an_early_redelivery() {
    for (state, early, later) in [
        (KeyState::Released, Finding::Resting, Finding::Granted),
        (KeyState::Doubtful, Finding::Running, Finding::Resumed),
    ] {
        let mut key = Key::default();
        key.ask("first", resume());
        key.ask("first", finish(state, 5000.0));
        key.now = 4999.0;
        assert_eq!(key.ask("second", resume()), early);
        key.now = 5000.0;
        assert_eq!(key.ask("second", resume()), later);
    }
}

#[test]
fn a_read_shows_the_fingerprint_until_the_keys_last_minute() {
    let mut key = Key::default();
    key.ask("first", claim());
    assert_eq!(key.shown_fingerprint().as_deref(), Some("a"));
    key.ask("first", finish(KeyState::Applied, 0.0));
    key.now = TTL - 60_000.0;
    assert_eq!(key.shown_fingerprint().as_deref(), Some("a"));
    key.now += 1.0;
    assert_eq!(key.shown_fingerprint(), None);
}

#[test]
fn a_long_lease_is_no_promise_that_the_key_will_last() {
    let mut key = Key { expiry: Expiry::new(ms(600_000), ms(59_999)), ..Key::default() };
    key.ask("first", claim());
    assert_eq!(key.shown_fingerprint(), None);
}

#[test]
fn a_later_releases_orders_change_nothing() {
    let mut key = Key::default();
    key.ask("first", claim());
    for later in [
        json!({ "command": "archive", "token": "first" }),
        json!({ "command": "finish", "standing": "archived", "token": "first" }),
    ] {
        assert_eq!(step(key.row.as_ref(), &value(later).read().unwrap(), at(0)).change, Change::None);
    }
}

#[test]
fn a_later_releases_rows_are_doubtful() {
    for (version, standing) in [(2, "released"), (1, "archived")] {
        let row = json!({
            "version": version, "standing": standing, "fingerprint": "b", "token": "", "busy_until": 0, "expires_at": 1,
        });
        let mut key = Key { row: value(row).read().unwrap(), ..Key::default() };
        assert_eq!(key.ask("first", resume()), Finding::Doubtful);
    }
}

#[test]
fn two_requests_are_one_by_their_meaning_or_else_by_any_hash() {
    for (stored, asked, is_same) in [
        (("a", Some("c")), ("b", Some("c")), true),
        (("a", Some("c")), ("a", Some("d")), false),
        (("a", None), ("a", Some("c")), true),
        (("a", Some("c")), ("c", None), true),
        (("c", None), ("a", Some("c")), true),
        (("a", None), ("b", Some("c")), false),
    ] {
        let mut key = Key::default();
        key.ask("first", claim_of(stored.0, stored.1, None));
        key.ask("first", Command::Renew);
        key.ask("first", finish(KeyState::Applied, 0.0));
        let expected = if is_same { Finding::Applied } else { Finding::OtherPayload };
        assert_eq!(key.ask("second", claim_of(asked.0, asked.1, None)), expected, "{stored:?} {asked:?}");
    }
}

#[test]
fn a_key_in_doubt_outlives_its_ttl_whether_its_run_threw_or_vanished() {
    for threw in [true, false] {
        let mut key = Key::keeping(500.0, 90.0 * DAY);
        key.ask("first", claim());
        assert_eq!((key.open_state(), key.shown_fingerprint()), (Some(OpenState::Pending), None));
        if threw {
            key.ask("first", finish(KeyState::Doubtful, 0.0));
        }
        key.now = 90.0 * DAY - 1.0;
        assert_eq!(
            (key.ask("second", claim()), key.open_state()),
            (Finding::Doubtful, Some(OpenState::Unknown))
        );
        key.now += 1001.0;
        assert_eq!((key.open_state(), key.ask("second", claim())), (None, Finding::Granted));
    }
}

#[test]
fn a_fence_admits_only_its_latest_token_for_a_day() {
    let mut key = Key::keeping(500.0, 500.0);
    let first = key.fence();
    key.now = 1.0;
    let second = key.fence();
    assert!(first.is_some() && first != second, "even one order that lands twice gives two tokens");
    key.now = DAY;
    for stale in [None, first] {
        let receipt = key.order("late", claim_with(&stale), None);
        assert_eq!((receipt.finding, &receipt.fence), (Some(Finding::Fenced), &second));
    }
    assert_eq!(key.ask("reader", Command::Read), Finding::Absent);
    key.now += 1.0;
    assert_eq!(key.ask("late", claim()), Finding::Granted);
}

#[test]
fn a_fence_outlasts_a_refusal_and_a_short_life() {
    for state in [KeyState::Released, KeyState::Applied, KeyState::Doubtful] {
        let mut key = Key::keeping(500.0, 500.0);
        let token = key.fence();
        assert_eq!(key.ask("resend", claim_with(&token)), Finding::Granted);
        key.order("resend", finish(state, 0.0), (state != KeyState::Released).then_some(IgnoredAny));
        key.now = 500.0;
        assert_eq!(
            (key.ask("reader", Command::Read), key.ask("late", claim())),
            (Finding::Absent, Finding::Fenced)
        );
        // What has only expired may have been applied.
        assert_eq!(key.fence().is_some(), state == KeyState::Released);
    }
}

#[test]
fn only_a_free_key_is_fenced() {
    let mut key = Key::default();
    let order = Order { command: Command::Fence, token: "reader".into(), expiry: key.expiry, content: None };
    let locked = step_while_locked(None, &order, at(0));
    assert_eq!(
        (locked.receipt.finding, locked.receipt.fence, locked.change),
        (Some(Finding::Running), None, Change::None)
    );
    key.ask("first", claim());
    assert_eq!(key.fence(), None);
    key.now = 1000.0;
    assert_eq!((key.fence(), key.ask("second", claim())), (None, Finding::Doubtful));
}

#[test]
fn one_verdict_wins_and_the_runs_late_word_is_overruled() {
    for (applied, then) in [(true, Finding::Applied), (false, Finding::Fenced)] {
        let mut key = Key::keeping(500.0, DAY);
        let token = key.fence();
        key.ask("slow", claim_with(&token));
        assert_eq!(key.ask("early", Command::Settle { applied }), Finding::Running);
        key.now = 1000.0;
        for _repeat in 0..2 {
            assert_eq!(key.ask("winner", Command::Settle { applied }), Finding::Granted);
        }
        assert_ne!(key.ask("loser", Command::Settle { applied: !applied }), Finding::Granted);
        key.ask("slow", Command::Renew);
        assert!(key.order("slow", finish(KeyState::Doubtful, 0.0), None).overruled);
        key.now = DAY;
        assert_eq!((key.open_state(), key.ask("copy", claim_with(&token))), (None, then));
    }
}

#[test]
fn work_that_has_no_late_copies_runs_again_after_a_failed_verdict() {
    for again in [Command::claim("", false), resume()] {
        let mut key = Key::default();
        key.ask("first", again.clone());
        key.now = 1000.0;
        key.ask("operator", Command::Settle { applied: false });
        assert_eq!(key.ask("second", again), Finding::Granted);
    }
}

#[test]
fn a_key_in_doubt_is_reviewed_at_once_and_then_at_growing_gaps() {
    let mut key = Key::default();
    key.ask("first", claim());
    assert_eq!(key.ask("early", Command::Review), Finding::Running);
    key.now = 1000.0;
    for (turn, gap) in [60_000.0, 120_000.0, 240_000.0].into_iter().enumerate() {
        assert_eq!(key.ask(&turn.to_string(), Command::Review), Finding::Granted);
        key.now += gap - 1.0;
        assert_eq!(key.ask("other", Command::Review), Finding::Doubtful);
        key.now += 1.0;
    }
    assert!(!key.order("first", finish(KeyState::Applied, 0.0), Some(IgnoredAny)).overruled);
    assert_eq!((key.ask("reader", Command::Read), review_gap(u32::MAX)), (Finding::Applied, ms(DAY)));
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Four runs claim, renew, succeed, fail and are refused, in any order and at any pace.
    #[test]
    fn a_key_is_granted_again_only_after_its_holder_was_refused(
        moves in prop::collection::vec((0..4usize, 0..6, 0.0..700.0), 0..60),
    ) {
        let (mut key, mut holder, mut ended) = (Key::default(), None, None);
        for (run, kind, pause) in moves {
            key.now += pause;
            let token = ["a", "b", "c", "d"][run];
            let speaks = holder == Some(run) && ended.is_none();
            match kind {
                0 | 1 => {
                    let granted = key.ask(token, claim()) == Finding::Granted;
                    prop_assert_eq!(granted, holder.is_none() || speaks);
                    holder = holder.or(Some(run));
                }
                2 => _ = key.ask(token, Command::Renew),
                3 => {
                    key.forget(token);
                    holder = holder.filter(|_| !speaks);
                }
                _ => {
                    let state = if kind == 4 { KeyState::Applied } else { KeyState::Doubtful };
                    key.ask(token, finish(state, 0.0));
                    ended = ended.or(speaks.then_some(state));
                }
            }
            let found = key.ask("reader", Command::Read);
            prop_assert_eq!(found == Finding::Absent, holder.is_none());
            prop_assert_eq!(found == Finding::Applied, ended == Some(KeyState::Applied));
        }
    }
}

#[test]
fn a_short_life_bounds_what_is_remembered_only_while_its_keys_may_matter() {
    const MINUTE: f64 = 60_000.0;
    let mut note = Key::default();
    let mut retain = |at: f64, ttl: f64, keep_unknown: f64| {
        note = Key { row: note.row.take(), now: at, ..Key::keeping(ttl, keep_unknown) };
        note.order("route", Command::Retain, None);
        (note.order("reader", Command::Read, None).remembers, note.row.clone().unwrap())
    };
    let (remembers, first) = retain(0.0, DAY, 500.0);
    assert_eq!(remembers, Some(ms(500)));
    // The first note covers this route too, so nothing is written.
    assert_eq!(retain(MINUTE, 60.0 * MINUTE, DAY), (Some(ms(500)), first));
    // The first route has stopped, and its last claim was by the 20th minute.
    assert_eq!(retain(50.0 * MINUTE, 60.0 * MINUTE, DAY).0, Some(ms(30.0 * MINUTE)));
    assert_eq!(retain(100.0 * MINUTE, 60.0 * MINUTE, DAY).0, Some(ms(60.0 * MINUTE)));
    assert_eq!(retain(2.0 * DAY, 60.0 * MINUTE, DAY).1.notes.retentions.len(), 1);
}
