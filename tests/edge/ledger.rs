use crate::common::{at, ms, value};
use proptest::prelude::*;
use resilient_fetch::policy::edge::ledger::{Change, Row, step};
use resilient_fetch::policy::edge::order::{Command, Expiry, Finding, KeyState, Order, Receipt};
use serde::de::IgnoredAny;
use serde_json::json;

const TTL: f64 = 1e9;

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

    fn shown_fingerprint(&mut self) -> Option<String> {
        self.order("reader", Command::Read, None).fingerprint
    }
}

fn claim() -> Command {
    Command::Claim { fingerprint: "a".into(), resumes: false }
}

fn resume() -> Command {
    Command::Claim { fingerprint: "a".into(), resumes: true }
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
