//! What the edge's parts tell each other and store: a fleet's questions, a ledger's orders, a consumer's deliveries.

#![no_main]

mod input;

use input::{Input, NOW, common};
use resilient_fetch::policy::limits::fleet_link::Grant;
use resilient_fetch::policy::server::consumer::Consumer;
use resilient_fetch::policy::server::fleet::{Coordinator, Limits};
use resilient_fetch::policy::server::resumable::record::{self, StreamRecord};
use resilient_fetch::policy::server::{handler, ledger, settings::ConsumerSettings};

const TERMS: &str = "up down unclear rate lane circuit allowance requests tokens claim renew fence fenced settle review retain finish read append stop running applied accepted \
    doubtful released granted resumed taken_over resting other_payload succeeded failed pending unknown cancelled \
    freed write generate not_retryable a b";
const LIMITS: &str = r#"{"rateLimit":{"perSecond":5,"perMinute":9,"tokensPerMinute":900,"burst":2},"breaker":{"failures":1,"successes":1,"openMs":9},"cooldown":true}"#;
const QUESTION: &str = r#"{"origin":"a","lane":1,"timeLeftMs":60000,"reports":[{"origin":"a","lane":1,"ticket":0,
    "isRetry":false,"health":"up","holdMs":100,"refused":true,"sentAgoMs":20,"endedAgoMs":10,"metering":{"bookedAt":1.8e12,
    "charge":{"lane":1,"id":1,"demand":{"input":9,"output":1}},"accepted":true,"limitedForMs":2000,"isSlow":true,
    "readings":[{"unit":"tokens","limit":900,"remaining":5,"resetMs":900}]}}],
    "charge":{"lane":1,"id":1,"demand":{"input":9,"output":1,"cost":5}}}"#;
const ROW: &str = r#"{"version":1,"standing":"running","fingerprint":"a","token":"a","busy_until":1.9e12,"expires_at":2e12,
    "started_at":1,"notes":{"canonical":"a","ttl":1,"life":1,"retentions":[{"life":1,"until":1.8e12}],
    "fence":{"token":"a","until":2e12},"review":{"by":"a","count":1,"next_at":1}}}"#;
const ORDER: &str = r#"{"command":"claim","fingerprint":"a","resumes":true,"standing":"applied","waitMs":1,"token":"a",
    "terms":{"leaseMs":900,"ttlMs":9000,"renewEveryMs":300,"keepUnknownMs":1},"content":{},"fence":"a","applied":true}"#;
const STREAM_ORDER: &str = r#"{"command":{"kind":"claim","fingerprint":"a","news":{"from":0,"to":1,
    "tally":{"made":1,"after":1},"opening":{"kind":"events","headers":{}},"ending":{"kind":"failed","reason":"timeout"}}},
    "run":"a","terms":{"leaseMs":900,"ttlMs":9000,"renewEveryMs":300},"watchMs":100}"#;

fn fleet(input: &mut Input) -> Option<()> {
    Grant::read(&input.like(r#"{"waitMs":1,"ticket":1,"reason":"rate_limited","refused":true}"#));
    let (limits, mut coordinator, mut now) =
        (Limits::read(&input.like(LIMITS)).ok()?, Coordinator::default(), NOW);
    if input.flag() {
        coordinator.restore(input.like(r#"["lane",1,1.9e12]"#).read().ok()?, now);
    }
    for _ in 0..input.byte() % 8 {
        now = now + common::ms(input.pick(&[0, 1, 200, 100_000]));
        let grant = coordinator.ask(&input.like(QUESTION).read().ok()?, limits, now);
        assert!(grant.reason.is_some() || !grant.refused && grant.wait.is_zero());
        coordinator.take_unsaved(now);
    }
    Some(())
}

fn ledger(input: &mut Input) -> Option<()> {
    let row = input.like(ROW).read().ok();
    let receipt = ledger::step(row.as_ref(), &input.like(ORDER).read().ok()?, NOW).receipt;
    let stored = input.like(r#"{"status":200,"headers":{"a":"b"},"bodyLost":false}"#);
    handler::answer_claim(&receipt, stored.read().ok());
    handler::answer_lookup(&receipt, stored.read().ok(), std::time::Duration::MAX);
    Some(())
}

fn stream(input: &mut Input) -> Option<()> {
    let mut stored: Option<StreamRecord> = None;
    for _ in 0..input.byte() % 5 {
        let step = record::step(stored.clone(), &input.like(STREAM_ORDER).read().ok()?, NOW);
        // A change that is not written would be lost.
        assert!(step.write.is_some() || step.view.record.is_none() || step.view.record == stored);
        stored = step.view.record;
    }
    Some(())
}

fn consumer(input: &mut Input) -> Option<()> {
    let options = input.like(r#"{"maxDeliveries":4,"backoff":{"baseMs":1,"factor":2,"maxMs":9}}"#);
    let consumer = Consumer { settings: ConsumerSettings::read(&options).ok()?, seed: 1 };
    let delivery = input
        .like(r#"{"number":1,"task":{"effect":"write","hasLookup":true,"maxRegenerations":1}}"#)
        .read()
        .ok()?;
    let checkpoint = input.like(r#"{"attempts":1,"possiblyBilled":0,"doubtful":true}"#).read().ok()?;
    consumer.open(delivery, &input.like(r#"{"finding":"running","waitMs":5}"#).read().ok()?, checkpoint);
    let ending =
        input.like(r#"{"state":"failed","reason":"timeout","stoppedBy":"deadline","retryAt":1.9e12}"#);
    assert!(
        consumer.close(delivery, ending.read().ok(), checkpoint, NOW).disposal.delay_seconds <= 12 * 3600
    );
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = input!(bytes, [], &TERMS.split(' ').collect::<Vec<_>>());
    input.pick(&[fleet, ledger, stream, consumer])(&mut input);
});
