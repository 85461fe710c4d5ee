//! How a store that shares its database with other processes spends its statements.

use crate::policy::base::clock::Instant;
use std::time::Duration;

/// A statement costs the database far more than one more row in it does.
const BATCH_GAP: Duration = Duration::from_millis(10);
const BATCH_ROWS: u32 = 25;
/// Each race that is lost was won by another, so only a row that the database hides loses this many.
const MOST_RACES: u32 = 20;
const EXPIRY_STEP: Duration = Duration::from_secs(60);
/// An estimate of a store's clock that is no further out than this takes little from a lease.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(50);

/// How long a batch of this many rows waits for more. After a quiet spell, nothing waits.
pub fn batch_wait(rows: u32, since_last_batch: Duration) -> Duration {
    if rows >= BATCH_ROWS { Duration::ZERO } else { BATCH_GAP.saturating_sub(since_last_batch) }
}

/// Whether to read a row again, after this many writes found that it had changed.
pub fn may_race_again(lost: u32) -> bool {
    lost < MOST_RACES
}

/// A running stream's indexed expiry moves in steps, so that most updates touch no index. It is never early.
pub fn indexed_expiry(expires_at: Instant, has_ended: bool) -> Instant {
    let step = if has_ended { 1.0 } else { EXPIRY_STEP.as_millis() as f64 };
    Instant::from_millis((expires_at.as_millis() / step).ceil() * step)
}

/// Whether a write that was timed by an estimate of the store's clock has to be made again. `sent` and `answered` are
/// by the estimate, and `actual` is what the clock read between them.
pub fn was_mistimed(sent: Instant, answered: Instant, actual: Instant) -> bool {
    actual < sent - CLOCK_TOLERANCE || answered + CLOCK_TOLERANCE < actual
}

/// A transaction inside `depth` others may begin while fewer than this many are open on the pool. The outer ones leave
/// a connection for each level within them, and one for copies and look-ups, as far as the pool's size allows.
pub fn most_transactions(pool_size: u32, depth: u32) -> u32 {
    let outermost = pool_size.saturating_sub((pool_size / 2).clamp(1, 3)).max(1);
    outermost.saturating_add(depth).min(pool_size.max(1))
}
