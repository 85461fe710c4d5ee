//! Reading what is stored, whole or not.

use crate::common::{at, parse_json};
use crate::one_job::{OneJob, ending};
use crate::stored::{job_json, queued, read_with_job, reread};
use resilient_fetch::policy::base::vocabulary::{Effect, Reason, State, StoppedBy};
use resilient_fetch::policy::limits::endpoints::Target;
use resilient_fetch::policy::queue::*;
use serde_json::{Value as Json, json};

#[test]
fn every_record_of_format_1_is_read_and_written_back_alike() {
    let fixture = parse_json(include_bytes!("../../js-tests/queue/format-v1.json"));
    let rows = fixture.get("rows").items();
    assert_eq!(rows.len(), 7);
    for stored in rows.iter().map(|row| row.get("record")) {
        let written = job_json(&Record::read(stored).unwrap());
        assert_eq!(&parse_json(written.to_string().as_bytes()), stored.get("job"));
    }
}

#[test]
fn a_pinned_endpoint_and_key_are_kept() {
    let mut record = queued(Effect::Write, 1);
    record.checkpoint.target = Some(Target { endpoint: Some(2), key: Some(u32::MAX) });
    assert_eq!(reread(&record), record);
}

#[test]
fn a_field_that_is_missing_or_of_the_wrong_type_makes_the_record_corrupt() {
    let whole = job_json(&queued(Effect::Write, 1));
    assert!(read_with_job(&whole).is_ok());
    for name in whole.as_object().unwrap().keys() {
        for junk in [None, Some(json!(null)), Some(json!("?")), Some(json!(-1)), Some(json!(1e300))] {
            let mut damaged = whole.as_object().unwrap().clone();
            damaged.remove(name);
            damaged.extend(junk.map(|junk| (name.clone(), junk)));
            assert_eq!(read_with_job(&damaged.into()), Err(Unreadable::CorruptRecord), "{name}");
        }
    }
}

#[test]
fn a_later_releases_word_for_a_cause_does_not_make_the_record_corrupt() {
    let mut job = job_json(&queued(Effect::Write, 1));
    for name in ["reason", "phase", "stoppedBy"] {
        job[name] = "something_new".into();
    }
    assert_eq!(read_with_job(&job), Ok(queued(Effect::Write, 1)));
}

#[test]
fn extreme_values_never_make_a_record_that_cannot_be_read_back() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut rounds = 0;
    for _ in 0..3000 {
        let mut job = job_json(&queued(*rng.choice(Effect::ALL).unwrap(), 1));
        for (name, part) in job.as_object_mut().unwrap() {
            match part {
                Json::Number(count) if count.is_u64() => *part = rng.choice([0, 1, u32::MAX]).into(),
                Json::Number(_) => *part = rng.choice([0.0, 0.5, 4e9, 9e15, 9_007_199_254_740_991.0]).into(),
                Json::Bool(flag) => *flag = rng.bool(),
                _ if name == "stage" => *part = rng.choice(Stage::ALL).unwrap().word().into(),
                _ => {}
            }
        }
        let mut job = OneJob::new(Settings::default(), read_with_job(&job).unwrap());
        job.now = at(1e12);
        job.apply(Step::Retry { force: rng.bool() });
        if job.take(Purpose::ImmediateRound).is_some() {
            job.gate(RequestKind::Send, true);
            job.end(ending(State::Failed, Reason::RateLimited, Some(429), StoppedBy::Attempts));
            rounds += 1;
        }
        assert!(!job.record.stage.is_in_round());
        assert_eq!(reread(&job.record), job.record);
    }
    assert!(rounds > 50, "{rounds}");
}

#[test]
fn the_record_of_a_lost_send_has_no_query() {
    let url = "http://origin/book?guest=Hà#top".into();
    let lost = NextSend { attempt: 2, job_id: "a".into(), method: "POST".into(), url }.if_lost(at(5));
    assert_eq!(
        serde_json::to_value(lost).unwrap(),
        json!({ "attempt": 2, "result": "doubtful", "reason": "network", "startedAt": 5.0, "durationMs": 0.0,
            "jobId": "a", "method": "POST", "url": "http://origin/book" })
    );
}
