//! A server that misbehaves by a seeded script, and keeps a ledger of what it applied.

use fastrand::Rng;
use resilient_fetch::policy::base::vocabulary::Effect;
use resilient_fetch::policy::http::classify::Head;

pub struct Origin {
    pub rng: Rng,
    pub ledger: Vec<usize>,
}

pub fn head(status: u16, wait: Option<&str>) -> Head {
    Head { status, headers: wait.map(|wait| ("retry-after", wait)).into_iter().collect(), ..Head::default() }
}

impl Origin {
    /// `None` is a dropped connection.
    pub fn receive(&mut self, job: usize, effect: Effect) -> Option<Head> {
        let (applies, answer) = match self.rng.u8(0..14) {
            0 => (true, None),
            1 => (false, None),
            2 => (true, Some(head(500, None))),
            3 => (false, Some(head(500, None))),
            4 => (false, Some(head(429, Some("2")))),
            5 => (false, Some(head(429, Some("40")))),
            6 => (false, Some(head(429, None))),
            7 => (false, Some(head(400, None))),
            _ => (true, Some(head(200, None))),
        };
        if applies && !(effect == Effect::Idempotent && self.ledger.contains(&job)) {
            self.ledger.push(job);
        }
        answer
    }

    pub fn look_up(&mut self, job: usize) -> Option<Head> {
        (self.rng.u8(0..4) > 0).then(|| head(if self.ledger.contains(&job) { 200 } else { 404 }, None))
    }
}
