//! What a process remembers of its runs, and works out before it takes the write lock, changes no answer.

use std::time::Duration;

use hearsaydb::{Failure, Observation, Query, Run, Scope, Store, json};

use crate::support::{Folder, code, lesson, primary_down, race};

const POLICY: &str = r#"
    sources.get_hosts = { format = "json", trusted = ["*"] }
    actions.restart = { allow = "checked", require = [{ argument = "host", from = "trusted" }] }"#;

fn hosts(host: &str) -> Observation {
    Observation::new("get_hosts", json!({"hosts": [host]}).to_string())
}

#[test]
fn answers_are_the_same_with_any_budget_and_from_any_thread_or_handle() {
    for budget in [0, 20_000, usize::MAX] {
        let folder = Folder::quick();
        let options = Store::options().policy(POLICY.parse().unwrap()).index_size(budget);
        let stores =
            [options.create(folder.store()).unwrap(), options.open(folder.store()).unwrap()];
        let runs = [(); 3].map(|()| stores[0].begin(Scope::new()).unwrap().id());
        race(4, |thread| {
            for step in 0..12 {
                let [run, other] =
                    [0, 1].map(|side| stores[(thread + side) % 2].resume(runs[step % 3]).unwrap());
                let host = format!("db-{thread}{step}.internal");
                let is_known = || {
                    let allowed =
                        run.authorize("restart", json!({"host": host})).unwrap().is_allowed();
                    (allowed, run.ground(&host).unwrap().ungrounded.is_empty())
                };
                assert_eq!(is_known(), (false, false));
                other.observe(hosts(&host)).unwrap();
                assert_eq!(is_known(), (true, true));
            }
        });
        stores[0].operator("test").verify(None).unwrap();
    }
}

#[test]
fn what_an_undone_transaction_showed_is_forgotten() {
    let store = Store::options().policy(POLICY.parse().unwrap()).in_memory().unwrap();
    let (run, args) = (store.begin(Scope::new()).unwrap(), json!({"host": "db-1.internal"}));
    let undone = store.transaction(|tx| {
        tx.observe(run.id(), hosts("db-1.internal"))?;
        tx.authorize(run.id(), "restart", &args)?;
        run.ground("a call on the store, which is refused").map(drop)
    });
    assert_eq!(code(undone), "nested_transaction");
    run.observe(hosts("db-2.internal")).unwrap();
    assert!(!run.authorize("restart", &args).unwrap().is_allowed());
}

#[test]
fn a_check_is_made_again_if_its_run_moves_on_while_it_waits_for_the_lock() {
    let (folder, (waiting, waits)) = (Folder::quick(), std::sync::mpsc::channel());
    let options = Store::options().policy(POLICY.parse().unwrap()).wait(Duration::MAX);
    let holder = options.create(folder.store()).unwrap();
    let other =
        options.keep_waiting(move || waiting.send(()).is_ok()).open(folder.store()).unwrap();
    let run = other.begin(Scope::new()).unwrap();
    std::thread::scope(|scope| {
        let reply = holder.transaction(|tx| {
            let reply = scope.spawn(|| run.ground("db-1.internal").unwrap());
            waits.recv().unwrap();
            tx.observe(run.id(), hosts("db-1.internal"))?;
            Ok::<_, Failure>(reply)
        });
        assert_eq!(reply.unwrap().join().unwrap().ungrounded.len(), 0);
    });
}

#[test]
fn a_batch_may_cite_in_one_run_what_it_named_in_another() {
    let store = Store::in_memory().unwrap();
    let [(first, seen), (second, own)] = [(); 2].map(|()| {
        let run = store.begin(Scope::new()).unwrap();
        let seen = run.observe(primary_down()).unwrap().id;
        (run, seen)
    });
    first.claim(lesson("checkout", "load").cite(seen)).unwrap();
    let recalled = second.recall(Query::new("checkout", "timeout")).unwrap();
    let claim = |run: &Run, name: &str, evidence| {
        json!({"op": "claim", "run": run.id(), "as": name, "type": "root_cause", "service": "checkout",
            "fault_family": "timeout", "fields": recalled.claims[0].fields::<serde_json::Value>().unwrap(), "evidence": evidence})
    };
    let requests =
        [claim(&first, "again", json!([seen])), claim(&second, "new", json!([own, "again"]))];
    let batch = json!({"op": "batch", "requests": requests});
    assert_eq!(code(store.execute(batch.to_string().parse().unwrap())), "ok");
}
