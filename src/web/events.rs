//! Reads calls and events as `pkg-template/driver/protocol.ts` writes them: as lists, since names cost time to copy.

use crate::policy::classify::Head;
use crate::policy::job::{Carry, Event, JobKey};
use crate::policy::plan::{Mode, Request};
use crate::policy::protect::endpoints::Target;
use crate::policy::value::Value;

pub const CARRY: usize = 13;

fn text(list: &Value, index: usize) -> &str {
    list.at(index).text().unwrap_or("")
}

fn number(list: &Value, index: usize) -> f64 {
    list.at(index).number().unwrap_or(0.0)
}

fn flag(list: &Value, index: usize) -> bool {
    list.at(index).bool() == Some(true)
}

pub fn request(call: &Value) -> Request<'_> {
    Request {
        mode: Mode::parse(text(call, 0)).unwrap_or(Mode::Fetch),
        method: text(call, 1),
        origin: text(call, 2),
        path: text(call, 3),
        headers: call.at(4),
        identity: text(call, 5),
        scoped: flag(call, 6),
        init: call.at(7),
        effect: call.at(8),
        parent_headers: call.at(9),
        follows_redirects: flag(call, 10),
        needs_reading: flag(call, 11),
        random: core::array::from_fn(|index| number(call.at(12), index) as u32),
    }
}

pub fn carry(carry: &Value) -> Option<Carry> {
    let target = carry.get("target");
    carry.is_map().then(|| Carry {
        attempts: carry.number_of("attempts") as u32,
        possibly_billed: carry.number_of("possiblyBilled") as u32,
        doubtful: carry.is_true("doubtful"),
        accepted: carry.is_true("accepted"),
        overruled: carry.is_true("overruled"),
        target: target.is_map().then(|| Target {
            endpoint: target.get("endpoint").number().map(|index| index as usize),
            key: target.get("key").number().map(|id| id as u32),
        }),
    })
}

/// A head is the last thing in its event, and its headers are the last thing in it.
fn take_head(event: &mut Value) -> Option<Head> {
    let Value::List(items) = event else { return None };
    let Value::List(head) = items.last_mut()? else { return None };
    let headers = head.pop()?;
    let head = items.last()?;
    Some(Head { status: number(head, 0) as u16, redirected: flag(head, 1), has_body: flag(head, 2), headers })
}

pub fn event<'a>(event: &'a mut Value, bytes: &'a [u8]) -> Event<'a> {
    let kind = number(event, 0) as u32;
    let head = if matches!(kind, 7 | 15) { take_head(event) } else { None };
    let event = &*event;
    match kind {
        0 => Event::Start,
        2 => Event::Abort(JobKey(number(event, 1) as u64)),
        3 => Event::Prepared {
            fingerprint: text(event, 1),
            scoped_key: text(event, 2),
            replayable: flag(event, 3),
        },
        4 => Event::Mistake,
        5 => Event::Withheld,
        6 => Event::Granted(event.at(1)),
        7 => Event::Headers(head.unwrap_or_default()),
        8 => Event::NetworkError(text(event, 1)),
        9 => Event::Chunk { length: number(event, 1), bytes, backlog: number(event, 2) },
        10 => Event::Drained,
        11 => Event::BodyEnded,
        12 => Event::BodyCut,
        13 => Event::LastEvent,
        14 => Event::Inspected { json: event.at(1), ruling: event.at(2) },
        15 => Event::LookedUp { head, state: text(event, 1) },
        16 => Event::FellBack(flag(event, 1)),
        _ => Event::Tick,
    }
}
