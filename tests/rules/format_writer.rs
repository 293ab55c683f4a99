//! Writes the current format's fixtures, with every kind of event, note and index row. It replaces
//! no file, so it serves a new format only.

use std::time::Duration;

use crate::format::{LABELLED, export, fixture, options};
use crate::on_call::*;

const MORE: &str = r#"
[sources.customer]
trusted = ["*"]
personal = true

[actions.alert]
allow = "always"
rate = { uses = 1, per = "1h" }
"#;

#[test]
#[ignore = "writes the fixtures"]
fn write_the_fixtures() {
    let options = options().policy(POLICY.parse().unwrap());
    let store = options.create(fixture("format-2.hearsay")).unwrap();
    pruning(&store);
    memory_and_long_runs(&store);
    curating(&store);
    remedies(&store);
    // Enough events for the days' counts to be summed up once.
    let busy = store.begin(Scope::new()).unwrap();
    (0..140).for_each(|_| _ = busy.ask("page", json!({})));

    let operator = store.operator("tester");
    operator.record_verified(&operator.verify(None).unwrap()).unwrap();
    operator.compact().unwrap();
    std::fs::write(fixture("format-2.jsonl"), export(&store)).unwrap();
}

fn pruning(store: &Store) {
    let begin = || store.begin(Scope::new()).unwrap();
    let (dropped, emptied) = (begin(), begin());
    emptied.poison();
    emptied.infer("it outlives its run");
    [dropped, emptied].iter().for_each(|run| run.close().unwrap());
    store.operator("tester").prune(Duration::ZERO, "old").unwrap();
}

fn memory_and_long_runs(store: &Store) {
    let (operator, begin) = (store.operator("tester"), || store.begin(Scope::new()).unwrap());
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
}

fn curating(store: &Store) {
    let (operator, run) = (store.operator("tester"), store.begin(Scope::new()).unwrap());
    let taught = operator.teach(DEFAULT_TENANT, cause("taught"), "the runbook").unwrap().id();
    let dispute = |text| run.claim(cause(text).cite(run.metrics()).disputes(taught)).unwrap().id();
    dispute("it stays in dispute");
    operator.endorse_edited(dispute("it wins"), json!({"text": "edited"}), "checked").unwrap();
    let repeats = [(); 3].map(|()| run.infer("a repeat").id());
    operator.dismiss([repeats[0]], "noise").unwrap();
    operator.decline(run.ask("drop", json!({"table": "declined"})).id, "no").unwrap();
    store.execute(LABELLED.parse().unwrap()).unwrap();
}

fn remedies(store: &Store) {
    let operator = store.operator("tester");
    let set = |text: String| operator.set_policy(&text.parse().unwrap(), "a change").unwrap();
    set(ON_CALL.replace("at_most = 5", "at_most = 6"));
    set(format!("{ON_CALL}{MORE}"));
    for after in [ILL, WELL, WELL, WELL] {
        let run = store.begin(Scope::new().key("checkout", "timeout")).unwrap();
        run.see("ticket", json!({"id": "T", "customer": "private"}));
        run.read(ILL);
        let decision = run.ask("rollback", checkout());
        if decision.verdict == Ask {
            operator.approve(decision.id, "fine").unwrap();
            assert!(run.may("rollback", checkout()));
        }
        run.done();
        run.read(after);
    }
    let other = || treatment(json!({"service": "checkout", "to": "v1"}));
    operator.prescribe(other(), "the runbook").unwrap();
    operator.withdraw(other(), "outdated").unwrap();

    let personal = store.begin(Scope::new().user("customer-1")).unwrap();
    personal.claim(cause("personal").cite(personal.see("customer", json!("mine")).id)).unwrap();
    assert!(personal.may("alert", json!({})));
}
