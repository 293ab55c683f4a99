//! Old files open. `tests/fixtures/format-1.hearsay` was written by a release, and is never
//! written again: a change that fails these tests needs a new format version and a migration.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::world::*;

const STORE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.hearsay");
const EXPORT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.jsonl");

fn options() -> Options {
    Store::options().clock(|| SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000))
}

fn export(store: &Store) -> String {
    let mut lines = Vec::new();
    store.operator("tester").export(&mut lines).unwrap();
    String::from_utf8(lines).unwrap()
}

#[test]
fn a_store_of_format_1_opens_whole_and_goes_on_working() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.hearsay");
    std::fs::copy(STORE, &path).unwrap();
    let store = options().open(&path).unwrap();
    let operator = store.operator("tester");

    // This rebuilds every index row from the log, so it pins their bytes and each id's too.
    operator.verify(None).unwrap();
    assert_eq!(export(&store), std::fs::read_to_string(EXPORT).unwrap());
    let kinds: BTreeSet<_> =
        operator.log(LogFilter::latest(1000)).unwrap().iter().map(|record| record.kind).collect();
    assert_eq!(kinds.len(), 15, "{kinds:?}");

    let labels = |memory: &Memory| (memory.kind(), memory.reasons().to_vec());
    let expected = [
        (Kind::Endorsed, vec![]),
        (Kind::Fact, vec![]),
        (Kind::Inference, vec![]),
        (Kind::Inference, vec![Quarantine::Ungrounded]),
        (Kind::Inference, vec![Quarantine::Stale]),
        (Kind::Inference, vec![Quarantine::Untrusted]),
    ];
    assert_eq!(
        Vec::from_iter(operator.lookup("default", query()).unwrap().iter().map(labels)),
        expected
    );

    let run = store.resume(operator.runs(true, 1).unwrap()[0].id).unwrap();
    assert_eq!(run.scratchpad().unwrap()["cents"].value.to_string(), "18000");
    run.call("metrics", json!({"service": "a"}), json!({"up": false}));
    assert_eq!(run.judge("failover", json!({"service": "a"})), (Deny, ReasonCode::LimitReached));
    assert!(run.may("drop", json!({"table": "approved"})));
    assert_eq!(run.see("search", json!(1)).run_origin, Untrusted);
    operator.verify(None).unwrap();
}

#[test]
fn an_export_of_version_1_imports_with_the_same_ids() {
    let (store, lines) = (Store::in_memory().unwrap(), std::fs::read_to_string(EXPORT).unwrap());
    store.operator("tester").import(lines.as_bytes()).unwrap();
    assert_eq!(export(&store), lines);
}

/// Every kind of event and of index row. It replaces no file, so it serves a new format only.
#[test]
#[ignore = "writes the fixtures"]
fn write_the_fixtures() {
    let store = options().policy(POLICY.parse().unwrap()).create(STORE).unwrap();
    let (operator, begin) = (store.operator("tester"), || store.begin(Scope::new()).unwrap());
    begin().close().unwrap();
    operator.prune(Duration::ZERO, "old").unwrap();

    let writer = begin();
    let runbook = |steps| writer.see("runbook", json!({"name": "db", "steps": steps})).id;
    writer.claim(cause("stale").cite(runbook("restart"))).unwrap();
    let superseded = writer.infer("superseded").id();
    writer.claim(cause("current").cite(runbook("fail over")).supersedes(superseded)).unwrap();
    writer.infer("it costs $540");
    writer.fact();
    writer.see("as_json", json!("unparsed"));
    writer.observe(Observation::new("metrics", "no answer").failed()).unwrap();
    operator.endorse(writer.infer("支付 \u{202e} poisoned").id(), "checked").unwrap();
    writer.close().unwrap();

    let doomed = begin();
    let secret = doomed.see("search", json!("secret")).id;
    doomed.infer("revoked");
    assert!(doomed.may("notify", json!({"to": "secret"})));
    operator.revoke(Target::source("search"), "it lies").unwrap();
    operator.erase(secret, "a secret").unwrap();
    doomed.see("search", json!(1));

    let scope =
        Scope::new().user("ann").tools(["failover", "drop", "credit"]).resource("order", ["A1"]);
    let run = store.begin(scope.constraint("Be exact.").fail_on_ungrounded()).unwrap();
    let allowed = run.ask("credit", json!({})).id;
    let credit = run
        .observe(Observation::new("credit", json!({"cents": 18000})).allowed_by(allowed))
        .unwrap();
    run.call("metrics", json!({"service": "a"}), json!({"up": false}));
    assert!(run.may("failover", json!({"service": "a"})));
    run.recall_all();
    let child = run.child(Scope::new()).unwrap();
    child.reveal(run.peek("ticket", json!({"note": POISON})).handle.unwrap()).unwrap();
    run.reveal(child.conclude("done").unwrap()).unwrap();
    run.verifier(Scope::new(), &[credit.id]).unwrap();
    run.ground("It is $541.").unwrap();
    run.compact("A summary.").unwrap();
    let fresh = run.restart().unwrap().run;
    operator.approve(fresh.ask("drop", json!({"table": "approved"})).id, "fine").unwrap();
    assert_eq!(fresh.ask("drop", json!({"table": "pending"})).verdict, Ask);
    operator.set_policy(&Policy::default(), "a change").unwrap();

    operator.compact().unwrap();
    std::fs::write(EXPORT, export(&store)).unwrap();
}
