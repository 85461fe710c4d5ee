//! Tells noise from a limit from an outage, by how a lane's refusals answer to its pace.
//!
//! Calls go freely until many are refused. Then they go in [rounds](round), each at one pace. Refusals that stay when
//! the pace drops are [noise](noise), and are ignored from then on. When every call is refused, only [probes](probe) go.
//!
//! A call counts as accepted until it is refused, since a refusal comes quickly and an answer may take minutes.

mod goodput;
mod hold;
mod noise;
mod probe;
mod refusals;
mod round;

use crate::policy::base::{FOREVER, Instant, Reason};
use goodput::{Goodput, Mark};
use hold::Hold;
use noise::Noise;
use probe::Probe;
pub use refusals::Refusal;
use refusals::{Refusals, WINDOW};
use round::{Aim, Round};
use std::time::Duration;

/// Fewer jobs than this are no herd, and are left to their own backoff.
const HERD: usize = 8;
/// Calls a second to search from, when the server's rate has not been measured.
const FIRST_GUESS: f64 = 10.0;
/// A search starts no slower than would empty the line in this time.
const DRAIN: Duration = Duration::from_secs(5);
/// A success this recent says that one refusal is no sign of trouble.
const RECENT: Duration = Duration::from_secs(10);
/// A little over the shortest window that limiters commonly have.
const QUIET: Duration = Duration::from_millis(1200);
/// Refusals that take longer than this are not waited for.
const LONGEST_LAG: Duration = Duration::from_secs(1);
/// This many retries accepted in a row show that only newcomers are refused.
const RETRIES_IN_A_ROW: u8 = 2;

crate::words!(LaneState { Holding, Pacing, Probing });

#[derive(Default)]
enum Mode {
    #[default]
    Free,
    Paced(Round),
    Probing(Probe),
}

/// What the cool-down needs to know of a job that wants to go.
#[derive(Clone, Copy)]
pub struct Applicant {
    /// How many go before it.
    pub ahead: usize,
    pub is_retry: bool,
    pub time_allowed: Duration,
}

impl Applicant {
    /// A new job at the front of the line, in no hurry.
    pub const NEXT: Applicant = Applicant { ahead: 0, is_retry: false, time_allowed: FOREVER };
}

pub struct Cooldown {
    pub reason: Reason,
    mode: Mode,
    hold: Hold,
    /// The serial number of the last call.
    sent: u64,
    last_sent: Instant,
    last_accepted: Instant,
    last_refused: Instant,
    /// When probes last got through.
    last_resumed: Instant,
    refusals: Refusals,
    goodput: Goodput,
    noise: Noise,
    /// In a row, with no first attempt among them.
    retries_accepted: u8,
    /// How long a refusal takes to come.
    lag: Duration,
}

impl Default for Cooldown {
    fn default() -> Self {
        Cooldown {
            reason: Reason::RateLimited,
            mode: Mode::Free,
            hold: Hold::default(),
            sent: 0,
            last_sent: Instant::LONG_AGO,
            last_accepted: Instant::LONG_AGO,
            last_refused: Instant::LONG_AGO,
            last_resumed: Instant::LONG_AGO,
            refusals: Refusals::default(),
            goodput: Goodput::default(),
            noise: Noise::default(),
            retries_accepted: 0,
            lag: Duration::ZERO,
        }
    }
}

impl Cooldown {
    /// `None` while calls go freely.
    pub fn state(&self, now: Instant) -> Option<LaneState> {
        match self.mode {
            _ if now < self.hold_until() => Some(LaneState::Holding),
            Mode::Free => None,
            Mode::Paced(_) => Some(LaneState::Pacing),
            Mode::Probing(_) => Some(LaneState::Probing),
        }
    }

    pub fn is_active(&self) -> bool {
        !matches!(self.mode, Mode::Free) || self.hold_until() > self.last_sent
    }

    /// Whether it has had enough calls to be judged by.
    pub fn is_busy(&self) -> bool {
        self.sent >= HERD as u64
    }

    /// A probe is likely to be refused, so it falls to the job that can best afford it. But every other goes to the oldest,
    /// in case only newcomers are refused.
    pub fn wants_freshest(&self) -> bool {
        matches!(self.mode, Mode::Probing(_)) && self.sent.is_multiple_of(2)
    }

    /// Whether it has a say in when such a job goes.
    pub fn governs(&self, now: Instant, is_retry: bool) -> bool {
        !matches!(self.mode, Mode::Free) || now < self.hold.until(is_retry)
    }

    /// Whether its own calls show that the trouble of a wider lane is not its trouble.
    pub fn is_in_the_clear(&self, now: Instant) -> bool {
        now.since(self.last_accepted) < RECENT && self.refusals.latest_serial() + HERD as u64 <= self.sent
    }

    /// Some servers turn each job away once, as while they warm a cache for it. That is about the job, and no pace would help.
    pub fn refuses_newcomers(&self) -> bool {
        self.retries_accepted >= RETRIES_IN_A_ROW
    }

    pub fn per_second(&self) -> Option<f64> {
        if let Mode::Paced(round) = &self.mode { Some(round.per_second) } else { None }
    }

    /// A pace that the server is known to take, as far as anything is known.
    pub fn safe_per_second(&self) -> f64 {
        self.goodput.latest().map_or(FIRST_GUESS, |goodput| round::CALM * goodput)
    }

    /// When its refusals will seem to have stopped, if no more come.
    pub fn quiet_at(&self) -> Instant {
        self.last_refused + QUIET
    }

    pub fn hold_until(&self) -> Instant {
        self.hold.until(false)
    }

    /// Until then, the server has said that it will take nothing.
    pub fn exhausted_until(&self) -> Instant {
        self.hold.until(true)
    }

    pub fn ready_at(&self, now: Instant, applicant: Applicant) -> Instant {
        let held_until = self.hold.until(applicant.is_retry);
        match &self.mode {
            _ if now < held_until => held_until,
            Mode::Free => now,
            Mode::Paced(round) => round.ready_at(now, applicant.ahead),
            Mode::Probing(probe) => probe.ready_at(applicant),
        }
    }

    /// Makes the changes that only need time to pass. `waiting` jobs are in line.
    pub fn refresh(&mut self, now: Instant, waiting: usize) {
        let quiet_for = if waiting == 0 { now.since(self.last_sent) } else { Duration::ZERO };
        match &self.mode {
            Mode::Free if waiting >= HERD && (self.last_sent..=now).contains(&self.hold_until()) => {
                self.search(now, FIRST_GUESS, waiting);
            }
            Mode::Paced(round) if round.is_stale_after(quiet_for) => self.mode = Mode::Free,
            Mode::Paced(round) if round.is_over(now, self.sent, self.lag) => {
                self.end_round(now, *round, waiting)
            }
            Mode::Probing(_) if quiet_for > RECENT => self.mode = Mode::Free,
            Mode::Probing(probe) if probe.has_got_through(now) => self.resume(now, waiting),
            _ => {}
        }
    }

    /// A call leaves. Gives its serial number.
    pub fn note_sent(&mut self, now: Instant) -> u64 {
        let mark = self.mark(now, self.sent);
        self.sent += 1;
        match &mut self.mode {
            Mode::Free => self.goodput.keep_recent(mark),
            Mode::Paced(round) => round.take(now),
            Mode::Probing(probe) => probe.note_sent(now, self.sent, self.lag),
        }
        self.last_sent = now;
        self.hold.note_sent(now);
        self.sent
    }

    pub fn note_accepted(&mut self, now: Instant, serial: u64, is_retry: bool, waiting: usize) {
        self.last_accepted = now;
        self.retries_accepted = if is_retry { self.retries_accepted.saturating_add(1) } else { 0 };
        if serial > self.refusals.latest_serial() {
            self.hold.lift(now);
        }
        if matches!(&self.mode, Mode::Probing(probe) if probe.is_waiting_for(serial)) {
            self.resume(now, waiting);
        }
    }

    /// A success said that nothing is left for this long.
    pub fn note_exhausted(&mut self, now: Instant, wait: Duration) {
        self.hold.exhaust(now, wait);
        self.reason = Reason::RateLimited;
    }

    /// See [`Hold::test`].
    pub fn test_exhaustion(&mut self, now: Instant) -> bool {
        self.hold.test(now)
    }

    /// See [`Hold::unproved_until`].
    pub fn unproved_until(&self) -> Instant {
        self.hold.unproved_until()
    }

    /// A refusal has borne out that nothing is left.
    pub fn prove_exhaustion(&mut self) {
        self.hold.note_limited();
    }

    /// With no success to set against it, one refusal's wait holds the jobs that have not tried yet.
    pub fn note_wait(&mut self, now: Instant, wait: Duration) {
        if matches!(self.mode, Mode::Free) && now.since(self.last_accepted) > RECENT {
            self.hold.suspect(now, wait);
        }
    }

    pub fn note_refused(&mut self, now: Instant, refusal: Refusal) {
        if refusal.reason == Reason::RateLimited {
            self.hold.note_limited();
        }
        // A lane that was forgotten and made again has given out no such number.
        if refusal.serial > self.sent {
            return;
        } else if refusal.is_retry {
            self.retries_accepted = 0;
        } else if self.refuses_newcomers() {
            return;
        }
        (self.reason, self.last_refused) = (refusal.reason, now);
        self.lag = now.since(refusal.sent_at).max(self.lag - self.lag / 8).min(LONGEST_LAG);
        self.refusals.add(refusal);
        let latest = self.refusals.latest_serial();
        let noise = match &self.mode {
            Mode::Paced(round) => round.allowing_for(self.noise.share(now), &self.refusals),
            _ => self.noise.share(now),
        };
        self.goodput.note_refusal(self.mark(refusal.sent_at, latest));
        let is_shut = self.refusals.streak() >= noise::unlikely_streak(noise);
        match &mut self.mode {
            Mode::Free if self.refusals.are_a_herds(HERD.max(noise::unlikely_count(noise, WINDOW))) => {
                let search = Round::new(now, self.sent, Aim::Search, self.goodput.guess().max(FIRST_GUESS));
                self.mode = if is_shut {
                    Mode::Probing(Probe::after_free(now, search, refusal.wait))
                } else {
                    Mode::Paced(search)
                };
            }
            Mode::Free => {}
            Mode::Probing(probe) => probe.note_refused(now, refusal),
            Mode::Paced(round) if is_shut && latest > round.pace_began_after => {
                let probe = Probe::after_pace(now, *round, refusal.wait, self.last_resumed);
                self.measure_noise(now, latest);
                self.mode = Mode::Probing(probe);
            }
            &mut Mode::Paced(round) if round.is_too_fast(&self.refusals, noise) => self.slow_down(now, round),
            Mode::Paced(_) => {}
        }
    }

    fn mark(&self, at: Instant, serial: u64) -> Mark {
        Mark { at, accepted: serial.saturating_sub(self.refusals.total()) }
    }

    fn search(&mut self, now: Instant, per_second: f64, waiting: usize) {
        self.goodput.restart(self.mark(now, self.sent));
        let per_second = per_second.max(waiting as f64 / DRAIN.as_secs_f64());
        self.mode = Mode::Paced(Round::new(now, self.sent, Aim::Search, per_second));
    }

    fn slow_down(&mut self, now: Instant, round: Round) {
        let goodput = self.goodput.measure(round.per_second, self.noise.share(now));
        self.mode = Mode::Paced(round.slower(now, self.sent, goodput));
    }

    fn resume(&mut self, now: Instant, waiting: usize) {
        let Mode::Probing(probe) = &self.mode else { return };
        self.last_resumed = now;
        if probe.was_a_limit(now) {
            self.slow_down(now, probe.before);
        } else {
            self.search(now, probe.before.per_second, waiting);
        }
    }

    fn end_round(&mut self, now: Instant, round: Round, waiting: usize) {
        self.measure_noise(now, self.sent);
        self.goodput.note_round(self.mark(now, self.sent), round.is_leaping());
        if waiting == 0 && round.is_needless(now, self.sent) {
            self.mode = Mode::Free;
        } else if round.has_not_settled(&self.refusals) {
            self.slow_down(now, round);
        } else {
            self.mode = Mode::Paced(round.faster(now, self.sent, self.noise.share(now)));
        }
    }

    /// A calm round is under the limit, so what it had refused up to `serial` is noise.
    fn measure_noise(&mut self, now: Instant, serial: u64) {
        if let Mode::Paced(round @ Round { aim: Aim::Calm(_), .. }) = &self.mode {
            // Its first calls find the limiter empty, and the least bunching has them refused.
            let first = round.pace_began_after + serial.saturating_sub(round.pace_began_after) / 6;
            self.noise.add(now, self.refusals.sample(first, serial));
        }
    }
}
