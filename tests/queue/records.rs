//! Reading what is stored, whole or not.

use crate::common::parse_json;
use crate::stored::{queued, reread, with_job};
use resilient_fetch::policy::protect::endpoints::Target;
use resilient_fetch::policy::queue::*;
use resilient_fetch::policy::{
    value::Value,
    vocabulary::{Effect, State},
};

#[test]
fn every_record_of_format_1_is_read_and_written_back_alike() {
    let fixture = parse_json(include_bytes!("../../js-tests/queue/format-v1.json"));
    let rows = fixture.get("rows").items();
    assert_eq!(rows.len(), 7);
    for stored in rows.iter().map(|row| row.get("record")) {
        assert_eq!(with_job(Record::read(stored).unwrap().fields()).get("job"), stored.get("job"));
    }
}

#[test]
fn a_pinned_endpoint_and_key_are_kept() {
    let mut record = queued(Effect::Write, 1.0);
    record.carry.target = Some(Target { endpoint: Some(2), key: Some(u32::MAX) });
    assert_eq!(reread(&record), record);
}

#[test]
fn a_field_that_is_missing_or_of_the_wrong_type_makes_the_record_corrupt() {
    let fields = queued(Effect::Write, 1.0).fields();
    for index in 0..fields.len() {
        for junk in [Value::Absent, Value::Text("?".into()), Value::Number(-1.0), Value::Number(f64::NAN)] {
            let mut damaged = fields.clone();
            damaged[index].1 = junk;
            assert_eq!(Record::read(&with_job(damaged)), Err(Unreadable::Corrupt), "{}", fields[index].0);
        }
    }
}

#[test]
fn extreme_values_never_make_a_record_that_cannot_be_read_back() {
    let (mut rng, settings) = (fastrand::Rng::with_seed(5), Settings::default());
    let extremes = [0.0, 0.5, u32::MAX.into(), 9e15];
    for _ in 0..3000 {
        let mut fields = queued(*rng.choice(Effect::ALL).unwrap(), 1.0).fields();
        for (name, part) in &mut fields {
            match part {
                Value::Number(number) => *number = rng.choice(extremes).unwrap(),
                Value::Bool(flag) => *flag = rng.bool(),
                _ if *name == "stage" => *part = Value::Text(rng.choice(Stage::ALL).unwrap().word().into()),
                _ => {}
            }
        }
        let mut record = Record::read(&with_job(fields)).unwrap();
        let moment = Moment { settings: &settings, now: 1e12, held: false, seed: 0 };
        record.apply(Event::Retry { force: rng.bool(), order: 2.0 }, moment);
        if let Ruling::Begin(round) = record.apply(Event::Take { hurried: true }, moment) {
            record.apply(Event::Gate { round, report: Report::default(), is_send: true }, moment);
            let ending = Ending { state: State::Failed, stopped_by: None };
            record.apply(Event::End { round, report: Report::default(), ending }, moment);
        }
        assert_eq!(reread(&record).status(true, false, 1e12).state, record.status(true, false, 1e12).state);
    }
}
