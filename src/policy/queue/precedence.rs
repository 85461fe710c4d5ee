//! Which earlier job a job has to wait for: a write to the same resource, or any job of its group.
//!
//! Jobs stand in lines, in the order in which they were added. A job joins the lines that describe it, and looks for an
//! earlier job in those that it must not overtake. So no step depends on how many jobs wait.

use super::record::{Order, Record, Stage};
use super::schedule::JobNumber;
use crate::policy::http::url::{Url, is_absolute};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// What of a stored request decides whom it waits for.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub method: String,
    /// Relative if it goes to the client's endpoints.
    pub url: String,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | undefined"))]
    pub group: Option<String>,
    /// Its `group` is `null`.
    pub waits_for_nothing: bool,
}

/// A resource is a hash of its origin and its path's segments.
#[derive(Hash)]
enum Line<'a> {
    /// Each makes something new there, so they need not wait for each other.
    PostsTo(u64),
    OtherWritesTo(u64),
    WritesUnder(u64),
    Group(&'a str),
}

#[derive(Default, PartialEq)]
struct Member {
    place: Order,
    stands_in: Vec<u64>,
    waits_in: Vec<u64>,
}

#[derive(Default)]
pub struct Precedence {
    members: FxHashMap<JobNumber, Member>,
    /// All the lines, one after another.
    lines: BTreeSet<(u64, Order, JobNumber)>,
}

impl Precedence {
    /// Says whether that changed the job's lines.
    pub fn set(&mut self, job: JobNumber, found: Option<(&Record, &Address)>) -> bool {
        let member = found.map(|(record, address)| Member::of(record, address)).unwrap_or_default();
        let old = self.members.remove(&job).unwrap_or_default();
        let has_changed = member != old;
        if has_changed {
            for line in old.stands_in {
                self.lines.remove(&(line, old.place, job));
            }
            self.lines.extend(member.stands_in.iter().map(|line| (*line, member.place, job)));
        }
        if !member.stands_in.is_empty() || !member.waits_in.is_empty() {
            self.members.insert(job, member);
        }
        has_changed
    }

    /// The latest of the earlier jobs that it waits for, which is likely to be the last of them to end.
    pub fn blocker(&self, job: JobNumber) -> Option<JobNumber> {
        let Member { place, waits_in, .. } = self.members.get(&job)?;
        let just_ahead =
            |line: &u64| self.lines.range((*line, Order(0), 0)..(*line, *place, job)).next_back();
        waits_in.iter().filter_map(just_ahead).max_by_key(|(_, place, _)| *place).map(|(.., other)| *other)
    }
}

impl Member {
    fn of(record: &Record, address: &Address) -> Member {
        let (mut stands_in, mut waits_in) = (Vec::new(), Vec::new());
        let is_unfinished = !record.stage.is_finished();
        // There is no telling when the server will be done with a job that is not polled.
        let is_pending = is_unfinished && (!record.checkpoint.accepted || record.polled.is_some());
        if is_unfinished && record.options.effect.changes_state() {
            let (above, own) = resources(&address.url);
            let is_post = address.method == "POST";
            if is_pending {
                stands_in.extend(above.iter().copied().map(Line::WritesUnder));
                stands_in.push(if is_post { Line::PostsTo(own) } else { Line::OtherWritesTo(own) });
            }
            waits_in.extend(above.iter().flat_map(|it| [Line::PostsTo(*it), Line::OtherWritesTo(*it)]));
            waits_in.extend([Line::WritesUnder(own), Line::OtherWritesTo(own)]);
            waits_in.extend((!is_post).then_some(Line::PostsTo(own)));
        }
        if let Some(group) = &address.group {
            let awaits_a_person =
                matches!(record.stage, Stage::Failed | Stage::Unknown) && !record.superseded;
            stands_in.extend((is_pending || awaits_a_person).then_some(Line::Group(group)));
            waits_in.extend(is_unfinished.then_some(Line::Group(group)));
        }
        if address.waits_for_nothing {
            waits_in.clear();
        }
        let hashes = |lines: Vec<Line>| lines.iter().map(hash).collect();
        Member { place: record.place(), stands_in: hashes(stands_in), waits_in: hashes(waits_in) }
    }
}

/// Those that a URL lies under, and its own.
fn resources(text: &str) -> (Vec<u64>, u64) {
    let url = Url::from_href(text.into());
    let (origin, path) = if is_absolute(text) {
        (url.origin(), url.path())
    } else {
        ("", text.split(['?', '#']).next().unwrap_or(""))
    };
    let (mut above, mut own) = (Vec::new(), hash(origin));
    for segment in path.split('/').filter(|segment| !segment.is_empty()) {
        above.push(own);
        own = hash((own, segment));
    }
    (above, own)
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
