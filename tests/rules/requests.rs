//! Operations as data: batches, names and retries.

use crate::world::*;

fn send(world: &World, request: Json) -> Result<Json> {
    let response = world.store.execute(request.to_string().parse()?)?;
    Ok(serde_json::to_value(response).unwrap())
}

fn with(mut request: Json, key: &str, value: impl Into<Json>) -> Json {
    request[key] = value.into();
    request
}

/// Each operation once, on runs that it begins.
fn every_operation() -> Vec<Json> {
    let key = |request| with(with(request, "service", "checkout"), "fault_family", "timeout");
    vec![
        json!({"op": "begin", "as": "r", "constraints": ["Never delete a volume."]}),
        json!({"op": "observe", "run": "r", "source": "metrics", "body": {"p99": 1.50}, "as": "m"}),
        json!({"op": "observe", "run": "r", "source": "ticket", "body": {"note": POISON}, "show": "trusted", "as": "t"}),
        key(
            json!({"op": "claim", "run": "r", "type": "cause", "fields": {"text": "a leak"}, "evidence": ["m"]}),
        ),
        key(json!({"op": "recall", "run": "r"})),
        json!({"op": "authorize", "run": "r", "action": "page"}),
        json!({"op": "ground", "run": "r", "text": "You owe $540."}),
        json!({"op": "scratchpad", "run": "r"}),
        json!({"op": "compact", "run": "r", "summary": "Checkout is slow."}),
        json!({"op": "reveal", "run": "r", "handle": "t"}),
        json!({"op": "begin", "parent": "r", "evidence": ["m"], "as": "v"}),
        json!({"op": "conclude", "run": "v", "text": "It is slow."}),
        json!({"op": "restart", "run": "r"}),
        json!({"op": "close", "run": "r"}),
    ]
}

#[test]
fn any_request_made_again_gives_its_first_reply_and_changes_nothing() {
    let world = World::new();
    let mut stream = world.store.stream();
    for (number, request) in every_operation().into_iter().enumerate() {
        let request: Value =
            with(request, "request_id", number.to_string()).to_string().parse().unwrap();
        let first = stream.execute(request.clone()).unwrap().to_string();
        let head = world.head();
        world.pass(1000);
        assert_eq!(stream.execute(request).unwrap().to_string(), first);
        assert_eq!(world.head(), head);
    }
}

#[test]
fn a_batch_made_again_gives_its_first_replies_and_their_names() {
    let world = World::new();
    let batch = json!({"op": "batch", "request_id": "b", "requests": every_operation()[..10]});
    let first = send(&world, batch.clone()).unwrap();
    let mut stream = world.store.stream();
    let again = stream.execute(batch.to_string().parse().unwrap()).unwrap();
    assert_eq!(serde_json::to_value(again).unwrap(), first);
    stream.execute(r#"{"op": "close", "run": "r"}"#.parse().unwrap()).unwrap();
    assert_eq!(world.operator.stats().unwrap().open_runs, 0);
}

#[test]
fn a_batch_with_one_refusal_leaves_no_record_and_no_name() {
    let world = World::new();
    let mut stream = world.store.stream();
    let mut send = |request: Json| stream.execute(request.to_string().parse().unwrap());
    send(json!({"op": "begin", "as": "r"})).unwrap();
    let (head, mut requests) = (world.head(), every_operation());
    requests.push(json!({"op": "close", "run": "r"}));
    let refusal = refusal(send(json!({"op": "batch", "request_id": "b", "requests": requests})));
    assert_eq!(refusal.code(), RefusalCode::RunClosed);
    assert!(refusal.to_string().starts_with("request 15 of the batch: "));
    assert_eq!(world.head(), head);
    assert_eq!(refused(send(json!({"op": "close", "run": "r"}))), RefusalCode::UnknownRun);
    // A refusal is not remembered.
    send(json!({"op": "batch", "request_id": "b", "requests": []})).unwrap();
    let nested = json!({"op": "batch", "requests": [{"op": "batch", "requests": []}]});
    assert_eq!(refused(send(nested)), RefusalCode::Malformed);
}

#[test]
fn a_request_id_is_for_one_request() {
    let world = World::new();
    let (run, other) = (world.clean(), world.clean());
    let _ = run.with_request_id("a").ask("page", json!({"to": "dba"}));
    for (run, args) in [(&run, json!({"to": "all"})), (&other, json!({"to": "dba"}))] {
        let again = run.with_request_id("a").authorize("page", args);
        assert_eq!(refused(again), RefusalCode::RequestIdTaken);
    }
    assert_eq!(refused(run.with_request_id("").close()), RefusalCode::Malformed);
}

#[test]
fn an_allow_is_given_again_only_while_the_call_cannot_have_run() {
    type Step = fn(&World, &Run, &Decision);
    let steps: [(Step, bool); 9] = [
        (|world, _, _| world.pass(15 * MINUTE), true),
        (|world, _, _| world.pass(15 * MINUTE + 1), false),
        (|_, run, _| drop(run.call("page", json!({"to": "all"}), json!("sent"))), true),
        (|_, run, _| drop(run.call("ticket", json!({"to": "dba"}), json!("sent"))), true),
        (|_, run, _| drop(run.call("page", json!({"to": "dba"}), json!("sent"))), false),
        (|_, run, allowed| drop(run.observe(paged(allowed)).unwrap()), false),
        (
            |_, run, _| drop(run.observe(paged(&run.ask("page", json!({"to": "dba"})))).unwrap()),
            true,
        ),
        (|world, run, _| drop(world.revoke(run.poison())), false),
        (|_, run, _| run.close().unwrap(), false),
    ];
    fn paged(allowed: &Decision) -> Observation {
        Observation::new("page", "sent").args(json!({"to": "dba"})).allowed_by(allowed.id)
    }
    for (number, (step, is_given)) in steps.into_iter().enumerate() {
        let world = World::new();
        let run = world.clean();
        let ask = || run.with_request_id("a").authorize("page", json!({"to": "dba"}));
        let first = ask().unwrap();
        step(&world, &run, &first);
        let expected = if is_given { Ok(first) } else { Err("allow_spent") };
        assert_eq!(ask().map_err(|failure| failure.code()), expected, "step {number}");
    }
}

#[test]
fn a_batch_that_closed_its_own_run_is_given_its_allow_again() {
    let world = World::new();
    let batch = json!({"op": "batch", "request_id": "b", "requests": [
        {"op": "begin", "as": "r"},
        {"op": "authorize", "run": "r", "action": "page"},
        {"op": "close", "run": "r"},
    ]});
    assert_eq!(send(&world, batch.clone()).unwrap(), send(&world, batch).unwrap());
}

#[test]
fn a_remembered_reply_does_not_outlive_an_erasure() {
    let secret = "jo lives at 9 Elm Road";
    for erases_the_claim in [false, true] {
        let world = World::new();
        let (writer, reader, bystander) = (world.clean(), world.clean(), world.clean());
        let seen = writer.see("ticket", json!({"note": secret})).id;
        let file = || writer.with_request_id("file").claim(cause(secret).cite(seen));
        let filed = file().unwrap();
        // The second recall shows nothing new, and so has no event of its own.
        reader.recall_all();
        let recall = || reader.with_request_id("recall").recall(query());
        assert!(recall().unwrap().text.contains(secret));
        let unrelated = bystander.with_request_id("other").metrics();

        let subject: Id = if erases_the_claim { filed.id().into() } else { seen.into() };
        world.operator.erase(subject, "asked to").unwrap();
        assert_eq!([refused(file()), refused(recall())], [RefusalCode::Revoked; 2]);
        assert_eq!(bystander.with_request_id("other").metrics(), unrelated);
        let mut export = Vec::new();
        world.operator.export(&mut export).unwrap();
        let export = String::from_utf8(export).unwrap();
        assert_eq!(export.matches(secret).count(), usize::from(erases_the_claim));
        World::new().operator.import(export.as_bytes()).unwrap();
    }
}

#[test]
fn a_receipt_is_pruned_with_its_run_and_shown_only_when_asked_for() {
    let world = World::new();
    let (closed, open) = (world.clean(), world.clean());
    closed.with_request_id("closed").close().unwrap();
    let kept = open.with_request_id("open").metrics();
    let receipts = || world.operator.log(LogFilter::latest(9).kind(RecordKind::Receipt)).unwrap();
    assert_eq!(receipts().len(), 2);
    let log = world.operator.log(LogFilter::latest(99)).unwrap();
    assert!(log.iter().all(|record| record.kind != RecordKind::Receipt));

    world.pass(HOUR);
    world.operator.prune(std::time::Duration::from_secs(60), "old").unwrap();
    assert_eq!(receipts().len(), 1);
    assert_eq!(open.with_request_id("open").metrics(), kept);
}

#[test]
fn a_transaction_offers_every_operation_of_a_run() {
    let world = World::new();
    let (pad, compacted, revealed, fresh) = world
        .store
        .transaction(|tx| {
            let run = tx.begin(Scope::new())?;
            let seen = tx.observe(run, Observation::new("metrics", json!({"p99": 120})))?;
            let verifier = tx.verifier(run, Scope::new(), &[seen.id()])?;
            tx.close(verifier.id())?;
            let child = tx.child(run, Scope::new())?;
            let conclusion = tx.conclude(child, "It is slow.")?;
            let (pad, compacted) = (tx.scratchpad(run)?, tx.compact(run, "So far, so slow.")?);
            Ok::<_, Failure>((pad, compacted, tx.reveal(run, conclusion)?, tx.restart(run)?))
        })
        .unwrap();
    assert!(pad.committed().is_ok() && compacted.committed().unwrap().text.contains("so slow"));
    assert!(revealed.committed().unwrap().text.contains("It is slow."));
    assert_eq!(world.store.resume(fresh.id()).unwrap().is(), Trusted);
}
