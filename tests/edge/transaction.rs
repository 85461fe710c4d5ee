//! Copies and look-ups of one key on a model of PostgreSQL, a statement at a time, with connections that break anywhere.

use crate::common::{at, ms};
use resilient_fetch::policy::server::ledger::{Change, Row, Step, step, step_while_locked};
use resilient_fetch::policy::server::order::{Command, Expiry, Finding, KeyState, Order};
use resilient_fetch::policy::server::transaction::{Aftermath, RunEnd, Stage, Trace, commits};
use serde::de::IgnoredAny;

const SEEDS: u64 = 3000;
const ACTORS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    LookupReadsBeforeTestingTheLock,
    CopyIgnoresTheLock,
    LostCommitIsCalledRolledBack,
}

#[derive(Clone, Default)]
struct Tables {
    row: Option<Row>,
    /// The runs whose handler wrote.
    bookings: Vec<usize>,
}

/// What each does next.
#[derive(Clone)]
enum Actor {
    Begin,
    ReadAsCopy,
    Claim,
    Work(Tables),
    Commit(Tables),
    /// The process has answered already, and its `COMMIT` is still on the wire.
    LateCommit(Tables),
    RollBack(Stage),
    StartLookup,
    /// `was_open` is the run that held the key when the look-up began.
    EndLookup {
        was_open: Option<usize>,
        is_locked: bool,
        row: Option<Row>,
    },
}

struct World {
    random: fastrand::Rng,
    sabotage: Option<Sabotage>,
    committed: Tables,
    lock: Option<usize>,
    /// The runs that said that nothing was changed.
    failed: Vec<usize>,
}

fn order(run: usize, command: Command) -> Order {
    let content = commits(&command).then_some(IgnoredAny);
    Order { command, token: run.to_string(), expiry: Expiry::new(ms(1000), ms(1e9)), content }
}

fn claim(run: usize) -> Order {
    order(run, Command::claim("a", false))
}

fn require(holds: bool, complaint: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(complaint)
}

impl Tables {
    fn carry_out(&mut self, order: &Order) -> Option<Finding> {
        let Step { receipt, change } = step(self.row.as_ref(), order, at(0));
        match change {
            Change::None => {}
            Change::Replace { row } | Change::Update { row } => self.row = Some(row),
            Change::Delete => self.row = None,
        }
        receipt.finding
    }
}

impl World {
    fn advance(&mut self, run: usize, actor: Actor) -> Result<Option<Actor>, &'static str> {
        let breaks = self.random.u8(0..5) == 0;
        Ok(match actor {
            Actor::Begin if self.lock.is_none() => {
                self.lock = Some(run);
                Some(Actor::Claim)
            }
            Actor::Begin if self.sabotage == Some(Sabotage::CopyIgnoresTheLock) => Some(Actor::Claim),
            Actor::Begin => Some(Actor::ReadAsCopy),
            Actor::ReadAsCopy => {
                let Step { receipt, change } =
                    step_while_locked(self.committed.row.as_ref(), &claim(run), at(0));
                let expected =
                    if self.committed.bookings.is_empty() { Finding::Running } else { Finding::Applied };
                require((receipt.finding, change) == (Some(expected), Change::None), "a copy was misled")?;
                None
            }
            Actor::Claim => {
                let mut own = self.committed.clone();
                if own.carry_out(&claim(run)) == Some(Finding::Granted) {
                    return Ok(Some(Actor::Work(own)));
                }
                require(!own.bookings.is_empty(), "a free key was not granted")?;
                self.unlock(run)
            }
            Actor::Work(_) | Actor::Commit(_) if breaks => self.end(run, Stage::Broken, None),
            Actor::Work(mut own) => {
                let state = self.random.choice([KeyState::Applied, KeyState::Applied, KeyState::Released]);
                let finish = Command::finish(state.unwrap(), None);
                if !commits(&finish) {
                    return Ok(Some(Actor::RollBack(Stage::Declined)));
                }
                own.bookings = vec![run];
                own.carry_out(&order(run, finish));
                Some(Actor::Commit(own))
            }
            Actor::Commit(own) => match self.random.u8(0..5) {
                // A deferred constraint refuses it.
                0 => Some(Actor::RollBack(Stage::CommitSent)),
                1 => self.end(run, Stage::CommitSent, None),
                2 => {
                    self.answer(run, Stage::CommitSent, None);
                    Some(Actor::LateCommit(own))
                }
                // The reply comes after the ledger has stopped waiting for it.
                3 => self.commit(run, own).or(Some(Actor::RollBack(Stage::CommitSent))),
                _ => self.commit(run, own),
            },
            Actor::LateCommit(own) => self.commit(run, own),
            Actor::RollBack(stage) => {
                let is_kept = self.committed.row.as_ref().is_some_and(|row| row.token == run.to_string());
                self.end(run, stage, (!breaks).then_some(if is_kept { Trace::Kept } else { Trace::Gone }))
            }
            Actor::StartLookup => {
                let (was_open, row) = (self.lock, self.committed.row.clone());
                Some(Actor::EndLookup { was_open, is_locked: self.lock.is_some(), row })
            }
            Actor::EndLookup { was_open, is_locked, row } => {
                let (is_locked, row) = match self.sabotage {
                    Some(Sabotage::LookupReadsBeforeTestingTheLock) => (self.lock.is_some(), row),
                    _ => (is_locked, self.committed.row.clone()),
                };
                self.look_up(run, was_open, is_locked, row.as_ref())?;
                None
            }
        })
    }

    fn look_up(
        &mut self,
        run: usize,
        was_open: Option<usize>,
        is_locked: bool,
        row: Option<&Row>,
    ) -> Result<(), &'static str> {
        let judge = if is_locked { step_while_locked } else { step };
        match judge(row, &order(run, Command::Read), at(0)).receipt.finding {
            Some(Finding::Absent) => self.failed.extend(was_open),
            Some(Finding::Applied) => require(!self.committed.bookings.is_empty(), "a false success")?,
            found => require(found == Some(Finding::Running) && is_locked, "a look-up left doubt")?,
        }
        Ok(())
    }

    fn commit(&mut self, run: usize, own: Tables) -> Option<Actor> {
        self.committed.row = own.row;
        self.committed.bookings.extend(own.bookings);
        self.unlock(run)
    }

    fn answer(&mut self, run: usize, stage: Stage, trace: Option<Trace>) {
        let ending = match (Aftermath { stage, trace }).ending() {
            _ if self.sabotage == Some(Sabotage::LostCommitIsCalledRolledBack) => RunEnd::RolledBack,
            ending => ending,
        };
        assert!(ending != RunEnd::Doubtful, "a transaction left doubt for good");
        if ending != RunEnd::Unconfirmed {
            self.failed.push(run);
        }
    }

    fn end(&mut self, run: usize, stage: Stage, trace: Option<Trace>) -> Option<Actor> {
        self.answer(run, stage, trace);
        self.unlock(run)
    }

    fn unlock(&mut self, run: usize) -> Option<Actor> {
        self.lock.take_if(|holder| *holder == run);
        None
    }
}

/// How many bookings were made, or what went wrong.
fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<usize, &'static str> {
    let random = fastrand::Rng::with_seed(seed);
    let mut world = World { random, sabotage, committed: Tables::default(), lock: None, failed: vec![] };
    let mut actors: Vec<(usize, Actor)> = vec![];
    let mut arrivals = 0..ACTORS;
    while !(arrivals.is_empty() && actors.is_empty()) {
        let index = world.random.usize(0..=actors.len());
        if index == actors.len() {
            let newcomer = if world.random.bool() { Actor::Begin } else { Actor::StartLookup };
            actors.extend(arrivals.next().map(|run| (run, newcomer)));
            continue;
        }
        let (run, actor) = actors.swap_remove(index);
        actors.extend(world.advance(run, actor)?.map(|next| (run, next)));
    }
    let Tables { row, bookings } = &world.committed;
    require(bookings.len() <= 1, "booked twice")?;
    require(row.is_some() != bookings.is_empty(), "the key and the booking came apart")?;
    require(!bookings.iter().any(|run| world.failed.contains(run)), "a booking was denied")?;
    Ok(bookings.len())
}

#[test]
fn a_booking_is_made_once_and_every_verdict_on_it_is_true() {
    let outcomes =
        (0..SEEDS).map(|seed| simulate(seed, None).unwrap_or_else(|wrong| panic!("{seed}: {wrong}")));
    let booked: usize = outcomes.sum();
    assert!((1000..2900).contains(&booked), "{booked} seeds booked, so one of the outcomes is hardly tried");
}

#[test]
fn each_sabotage_is_caught() {
    for (sabotage, complaint) in [
        (Sabotage::LookupReadsBeforeTestingTheLock, "a booking was denied"),
        (Sabotage::CopyIgnoresTheLock, "booked twice"),
        (Sabotage::LostCommitIsCalledRolledBack, "a booking was denied"),
    ] {
        assert!((0..SEEDS).any(|seed| simulate(seed, Some(sabotage)) == Err(complaint)), "{sabotage:?}");
    }
}

#[test]
fn work_that_ended_the_transaction_itself_is_doubtful() {
    for (stage, trace) in [
        (Stage::ClaimLost, None),
        (Stage::ClaimLost, Some(Trace::Gone)),
        (Stage::Broken, Some(Trace::Kept)),
        (Stage::Declined, Some(Trace::Kept)),
    ] {
        assert_eq!(Aftermath { stage, trace }.ending(), RunEnd::Doubtful, "{stage:?} {trace:?}");
    }
}
