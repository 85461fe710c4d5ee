use proptest::prelude::*;
use resilient_fetch::policy::edge::ledger::{Change, Command, Finding, Row, Standing, step};
use resilient_fetch::policy::edge::settings::Terms;

const TERMS: Terms = Terms { lease: 1000.0, ttl: 1e9 };
const CLAIM: Command = Command::Claim { fingerprint: "a", resumes: false };
const RESUME: Command = Command::Claim { fingerprint: "a", resumes: true };

#[derive(Default)]
struct Key {
    row: Option<Row>,
    now: f64,
}

impl Key {
    fn ask(&mut self, token: &str, command: Command) -> Finding {
        let step = step(self.row.as_ref(), command, token, TERMS, self.now);
        match step.change {
            Change::None => {}
            Change::Put { row, .. } => self.row = Some(row),
            Change::Delete => self.row = None,
        }
        step.finding
    }
}

fn finish(standing: Standing, wait: f64) -> Command<'static> {
    Command::Finish { standing, wait }
}

#[test]
fn a_silent_run_turns_doubtful_and_its_late_word_is_believed() {
    let mut key = Key::default();
    key.ask("first", CLAIM);
    key.now = 999.0;
    assert_eq!(key.ask("second", CLAIM), Finding::Running);
    key.now = 1000.0;
    assert_eq!(key.ask("second", CLAIM), Finding::Doubtful);
    key.ask("first", finish(Standing::Applied, 0.0));
    assert_eq!(key.ask("second", CLAIM), Finding::Applied);
    key.now += TERMS.ttl;
    assert_eq!(key.ask("second", CLAIM), Finding::Granted);
}

#[test]
fn a_run_that_was_taken_over_no_longer_speaks_for_the_key() {
    let mut key = Key::default();
    key.ask("first", RESUME);
    key.now = 1000.0;
    assert_eq!(key.ask("second", RESUME), Finding::TakenOver);
    key.ask("first", Command::Forget);
    assert_eq!(key.ask("third", RESUME), Finding::Running);
}

#[test]
fn the_servers_wait_outlasts_an_early_redelivery() {
    for (standing, early, later) in [
        (Standing::Released, Finding::Resting, Finding::Granted),
        (Standing::Doubtful, Finding::Running, Finding::Resumed),
    ] {
        let mut key = Key::default();
        key.ask("first", RESUME);
        key.ask("first", finish(standing, 5000.0));
        key.now = 4999.0;
        assert_eq!(key.ask("second", RESUME), early);
        key.now = 5000.0;
        assert_eq!(key.ask("second", RESUME), later);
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
                    let granted = key.ask(token, CLAIM) == Finding::Granted;
                    prop_assert_eq!(granted, holder.is_none() || speaks);
                    holder = holder.or(Some(run));
                }
                2 => _ = key.ask(token, Command::Renew),
                3 => {
                    key.ask(token, Command::Forget);
                    holder = holder.filter(|_| !speaks);
                }
                _ => {
                    let standing = if kind == 4 { Standing::Applied } else { Standing::Doubtful };
                    key.ask(token, finish(standing, 0.0));
                    ended = ended.or(speaks.then_some(standing));
                }
            }
            let found = key.ask("reader", Command::Read);
            prop_assert_eq!(found == Finding::Absent, holder.is_none());
            prop_assert_eq!(found == Finding::Applied, ended == Some(Standing::Applied));
        }
    }
}
