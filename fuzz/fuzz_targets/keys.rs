//! One key of the ledger under any orders, in any order: what is applied is not run again or fenced while it is
//! remembered, and a fence lets in only its latest token.

#![no_main]

mod input;

use input::{NOW, common};
use resilient_fetch::policy::base::clock::Instant;
use resilient_fetch::policy::server::fence::presented;
use resilient_fetch::policy::server::ledger::{Change, FENCE_LIFE, Row, Step, step, step_while_locked};
use resilient_fetch::policy::server::order::{Command, Expiry, Finding, KeyState, Order};

const SPANS: &[f64] = &[0.0, 0.0, 1.0, 999.0, 1000.0, 60_000.0, 86_399_000.0, 86_400_000.0];
const ENDS: &[KeyState] = &[KeyState::Applied, KeyState::Accepted, KeyState::Doubtful, KeyState::Released];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, ["http/fence_token.rs"], &["=", "&", ","]);
    let (mut row, mut now): (Option<Row>, _) = (None, NOW);
    let (mut token, mut fenced_until, mut applied_until) = (String::new(), Instant::ZERO, Instant::ZERO);
    while !input.bytes.is_empty() {
        now = now + common::ms(input.pick(SPANS));
        row.take_if(|row| row.expires_at <= now && input.flag());
        let run = input.pick(&["a", "b", "c"]);
        let mut expiry = Expiry::new(common::ms(1000), common::ms(input.pick(SPANS) + 1.0));
        expiry.keep_unknown = Some(common::ms(input.pick(SPANS) + 1.0));
        let command = match input.byte() % 9 {
            0 | 1 => Command::Claim {
                fingerprint: input.pick(&["one", "other"]).into(),
                canonical: input.pick(&[None, Some("one")]).map(String::from),
                fence: presented(&if input.flag() { token.clone() } else { input.text() }, "").token,
                job: None,
                resumes: false,
            },
            2 | 3 => Command::finish(input.pick(ENDS), None),
            4 => Command::Renew,
            5 => Command::Fence,
            6 => Command::Settle { applied: input.flag() },
            7 => Command::Review,
            _ => Command::Read,
        };
        let is_own = row.as_ref().is_some_and(|row| row.token == run && row.state == Some(KeyState::Running));
        let order = Order { command, token: run.into(), expiry, content: None };
        let Step { receipt, change } = step(row.as_ref(), &order, now);

        if let Command::Claim { fence, .. } = &order.command {
            let is_new = receipt.finding == Some(Finding::Granted) && !is_own;
            assert!(!is_new || now >= applied_until);
            assert!(!is_new || now >= fenced_until || fence.as_ref() == Some(&token));
        }
        if matches!(order.command, Command::Claim { .. } | Command::Fence) && !is_own {
            assert_eq!(step_while_locked(row.as_ref(), &order, now).change, Change::None);
        }
        assert!(now >= applied_until || change == Change::None);

        match change {
            Change::None => continue,
            Change::Delete => row = None,
            Change::Replace { row: written } | Change::Update { row: written } => {
                row = Some(serde_json::from_str(&serde_json::to_string(&written).unwrap()).unwrap());
                assert_eq!(row.as_ref(), Some(&written));
            }
        }
        match order.command {
            Command::Finish { state: Some(KeyState::Applied), .. } => applied_until = now + expiry.ttl,
            Command::Fence | Command::Settle { applied: false } => {
                token = row.as_ref().unwrap().fence(now).unwrap().token.clone();
                fenced_until = now + FENCE_LIFE;
            }
            _ => {}
        }
    }
});
