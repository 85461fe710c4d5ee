//! The export behind `JobLedger`. A row's fields have the names of its columns.

use crate::policy::edge::ledger::{Change, Command, Row, Standing, VERSION, step};
use crate::policy::edge::settings::Terms;
use crate::policy::value::Value;
use crate::web::input;
use crate::web::output::{ITEM, flag, mark, number, object, some_word, text, word};

fn row(stored: &Value) -> Option<Row> {
    stored.is_map().then(|| Row {
        standing: Standing::parse(stored.text_of("standing"))
            .filter(|_| stored.number_of("version") == VERSION),
        fingerprint: stored.text_of("fingerprint").into(),
        token: stored.text_of("token").into(),
        busy_until: stored.number_of("busy_until"),
        expires_at: stored.number_of("expires_at"),
    })
}

fn command(order: &Value) -> Command<'_> {
    match (order.text_of("command"), Standing::parse(order.text_of("standing"))) {
        ("claim", _) => {
            Command::Claim { fingerprint: order.text_of("fingerprint"), resumes: order.is_true("resumes") }
        }
        ("renew", _) => Command::Renew,
        ("finish", Some(Standing::Released)) if !order.has("content") => Command::Forget,
        ("finish", Some(standing)) => Command::Finish { standing, wait: order.number_of("waitMs") },
        _ => Command::Read,
    }
}

#[unsafe(no_mangle)]
extern "C" fn ledger_step(now: f64) {
    let (order, stored) = (input::pop(), input::pop());
    let terms = order.get("terms");
    let terms = Terms { lease: terms.number_of("leaseMs"), ttl: terms.number_of("ttlMs") };
    let step = step(row(&stored).as_ref(), command(&order), order.text_of("token"), terms, now);
    object(ITEM, || {
        word("finding", step.finding.word());
        number("waitMs", step.wait);
        mark("deletes", step.change == Change::Delete);
        if let Change::Put { row, keeps_content } = &step.change {
            flag("keepsContent", *keeps_content && !order.has("content"));
            object("put", || {
                number("version", VERSION);
                some_word("standing", row.standing.map(Standing::word));
                text("fingerprint", &row.fingerprint);
                text("token", &row.token);
                number("busy_until", row.busy_until);
                number("expires_at", row.expires_at);
            });
        }
    });
}
