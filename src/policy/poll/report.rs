//! What a server's answer about a job says, in any provider's words.

use super::Subject;
use super::conventions::is_operation;
use crate::policy::classify::identifier;
use crate::policy::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stand {
    Running,
    Done,
    /// It stopped at a limit, with part of a result.
    Limited,
    Failed,
    Cancelled,
    /// Its word is not known, so it is taken to be running.
    Unclear,
}

const WORDS: &[(Stand, &[&str])] = &[
    (Stand::Running, &["notstarted", "accepted", "pending", "queued", "inqueue", "starting", "validating"]),
    (Stand::Running, &["running", "processing", "inprogress", "finalizing", "cancelling", "canceling"]),
    (Stand::Done, &["succeeded", "completed"]),
    (Stand::Limited, &["incomplete"]),
    (Stand::Failed, &["failed", "expired"]),
    (Stand::Cancelled, &["canceled", "cancelled", "aborted"]),
];

/// Each holds a percentage.
const PERCENTS: &[&str] = &["percentComplete", "metadata.progressPercent", "metadata.progressPercentage"];
/// In `google.rpc.Code`.
const CANCELLED: f64 = 1.0;

pub struct Report {
    pub stand: Stand,
    /// The server's own word for it, or for its error.
    pub code: Option<String>,
    pub progress: Option<f64>,
}

impl Report {
    pub fn read(status: u16, json: &Value, subject: Subject) -> Report {
        let word = json.get("status").text().or(json.get("state").text());
        let has_error = !json.find("error").is_empty();
        let known = word.and_then(|word| {
            let word = word.to_ascii_lowercase().replace(['_', '-', ' '], "");
            WORDS.iter().find(|(_, words)| words.contains(&word.as_str())).map(|(stand, _)| *stand)
        });
        let stand = match known {
            Some(Stand::Done) if has_error => Stand::Failed,
            Some(Stand::Done) if status == 202 && subject == Subject::Result => Stand::Running,
            Some(stand) => stand,
            None if json.is_true("done") && json.get("error").number_of("code") == CANCELLED => {
                Stand::Cancelled
            }
            None if json.is_true("done") => {
                if has_error {
                    Stand::Failed
                } else {
                    Stand::Done
                }
            }
            None if status == 202 || json.has("done") || is_operation(json.text_of("name")) => Stand::Running,
            None if subject == Subject::Result => Stand::Done,
            None if subject == Subject::Either && !json.has("status") && !json.has("state") => Stand::Done,
            None => Stand::Unclear,
        };
        let code = json.get("error_type").text().or(word).and_then(identifier);
        Report { stand, code, progress: progress_in(json) }
    }
}

/// From 0 to 1.
pub fn share(amount: f64) -> Option<f64> {
    amount.is_finite().then(|| amount.clamp(0.0, 1.0))
}

fn progress_in(json: &Value) -> Option<f64> {
    // A `progress` of 1 is taken for a percentage: a job that is still running is not wholly done.
    let own = json.get("progress").number().map(|amount| if amount < 1.0 { amount * 100.0 } else { amount });
    let named = || PERCENTS.iter().find_map(|path| json.find(path).first()?.number());
    share(own.or_else(named).or_else(|| last_bar(json.text_of("logs")))? / 100.0)
}

/// Replicate has only the progress bars that a model prints, such as ` 42%|████`.
fn last_bar(logs: &str) -> Option<f64> {
    let (before, _) = logs.rsplit_once("%|")?;
    let digits = before.rsplit(|letter: char| !letter.is_ascii_digit()).next()?;
    digits.parse::<u8>().ok().map(f64::from)
}
