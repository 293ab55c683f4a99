//! The steps of a tool call. The Python package's tests drive the memory tools.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use hearsaydb::{
    Answer, Failure, Observation, Question, ReasonCode, RefusalCode, Result, Scope, Store, Value,
    json,
};

fn yes() -> Answer {
    Answer::Approve { by: "dana".into(), reason: "it is safe".into() }
}

fn work(_: &Value) -> Result<&'static str> {
    Ok("done")
}

#[test]
fn a_new_reason_is_put_to_the_person() -> Result<()> {
    let (run, args) = (Store::in_memory()?.begin(Scope::new())?, json!({"service": "checkout"}));
    let mut seen = Vec::new();
    let ask = |question: &Question| {
        seen.push(question.reasons[0].code);
        let reading = Observation::new("get_metrics", json!({"primary_up": true})).args(&args);
        run.observe(reading).unwrap();
        yes()
    };
    assert!(run.use_tool("failover_database", &args, ask, work)?.ends_with("\"done\""));
    assert_eq!(seen, [ReasonCode::NoReading, ReasonCode::WrongReading]);
    Ok(())
}

#[test]
fn the_same_question_is_not_put_twice() -> Result<()> {
    // Each approval has expired by the time the gate looks again.
    let hours = AtomicU64::new(500_000);
    let clock =
        move || UNIX_EPOCH + Duration::from_secs(3600 * hours.fetch_add(1, Ordering::Relaxed));
    let run = Store::options().clock(clock).in_memory()?.begin(Scope::new())?;
    let mut answer = Some(yes());
    let text = run.use_tool("drop_table", (), |_| answer.take().expect("asked twice"), work)?;
    assert!(text.ends_with("; nobody approved it"), "{text}");
    Ok(())
}

#[test]
fn a_run_cannot_take_up_another_runs_ask() -> Result<()> {
    let store = Store::in_memory()?;
    let asked = store.begin(Scope::new())?.authorize("drop_table", ())?;
    let taken = store.begin(Scope::new())?.waiting(asked.id);
    assert!(
        matches!(taken, Err(Failure::Refused(why)) if why.code() == RefusalCode::WrongDecision)
    );
    Ok(())
}
