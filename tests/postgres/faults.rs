//! Cut connections, a killed server and stalled hosts.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::support::*;

fn filing(run: &Run, seen: EvidenceHash, text: &str) -> Request {
    request(json!({"op": "batch", "request_id": text, "requests": [
        {"op": "observe", "run": run.id(), "source": "ticket", "body": {"text": text}},
        {"op": "claim", "run": run.id(), "type": "cause", "fields": {"text": text}, "evidence": [seen]},
    ]}))
}

fn words(claim: &Memory) -> String {
    claim.fields::<serde_json::Value>().unwrap()["text"].as_str().unwrap().into()
}

fn filed(store: &Store, text: &str) -> usize {
    claims(store).iter().filter(|claim| words(claim) == text).count()
}

fn observations(store: &Store) -> u64 {
    store.operator("test").stats().unwrap().events[&RecordKind::Observation]
}

#[test]
fn a_call_cut_at_any_step_says_truly_whether_it_was_made_and_is_made_once() {
    let Some(server) = Server::shared() else { return };
    let (address, proxy) = (server.address(), Proxy::to(server.port));
    let (witness, store) = (create(&address), open(&address.via(proxy.port)));
    let run = pinned(&store);
    let (seen, mut outcomes) = (run.observe(metrics(1)).unwrap().id, BTreeSet::new());
    for cut in [Cut::Before, Cut::Halfway, Cut::After, Cut::AfterAndDown] {
        for step in 0.. {
            let (text, before) = (format!("{cut:?} {step}"), observations(&witness));
            proxy.plan(step, cut);
            let first = store.execute(filing(&run, seen, &text)).map(|reply| reply.to_string());
            if !proxy.mend() {
                assert!(step >= 2, "a commit has more steps");
                break;
            }
            // A write waits for the lock, and so for the cut transaction to end.
            pinned(&witness);
            let outcome = (code(first.clone()), filed(&witness, &text));
            assert!(
                matches!(outcome, ("ok", 1) | ("unreachable", 0) | ("unsettled", _)),
                "{text}: {first:?}"
            );
            outcomes.insert(outcome);

            let again = store.execute(filing(&run, seen, &text)).unwrap().to_string();
            assert_eq!(first.unwrap_or(again.clone()), again, "{text}");
            assert_eq!((filed(&witness, &text), observations(&witness)), (1, before + 1), "{text}");
        }
    }
    assert_eq!(outcomes, [("ok", 1), ("unreachable", 0), ("unsettled", 1)].into());
    witness.operator("test").verify(None).unwrap();
}

#[test]
fn an_allow_whose_answer_was_lost_has_spent_its_use() {
    let Some(server) = Server::shared() else { return };
    let (address, proxy) = (server.address(), Proxy::to(server.port));
    create(&address);
    let store = open(&address.via(proxy.port));
    let run = pinned(&store);
    let page = |to: &str, id: &str| {
        let call = json!({"op": "authorize", "run": run.id(), "action": "page", "args": {"to": to}, "request_id": id});
        store.execute(request(call)).map(|reply| reply.to_string().contains(r#""allow""#))
    };
    let (trips, _) = proxy.count(|| page("dba", "rehearsal"));
    proxy.plan(trips - 1, Cut::AfterAndDown);
    assert_eq!(code(page("on-call", "one")), "unsettled");
    proxy.mend();
    assert!(!page("on-call", "two").unwrap());
    assert!(page("on-call", "one").unwrap());
}

#[test]
fn a_server_killed_under_load_loses_nothing_that_it_acknowledged() {
    // A commit that does not wait for the log would be lost with the server's memory.
    let Some(server) = Server::start("synchronous_commit = off\nwal_writer_delay = 10s") else {
        return;
    };
    let address = server.address();
    let witness = create(&address);
    let (acknowledged, faults) = (Mutex::new(Vec::new()), Mutex::new(BTreeSet::new()));
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for host in 0..3 {
            let store = open(&address);
            let (run, shared) = (pinned(&store), (&acknowledged, &faults, &is_over));
            let seen = run.observe(metrics(1)).unwrap().id;
            scope.spawn(move || {
                let (acknowledged, faults, is_over) = shared;
                for text in
                    (0..).map(|n| format!("{host} {n}")).take_while(|_| !is_over.load(SeqCst))
                {
                    while let Err(fault) = store.execute(filing(&run, seen, &text)) {
                        faults.lock().unwrap().insert(fault.code());
                        if is_over.load(SeqCst) {
                            return;
                        }
                        thread::sleep(Duration::from_millis(20));
                    }
                    acknowledged.lock().unwrap().push(text);
                }
            });
        }
        for round in 1..=4 {
            let enough = acknowledged.lock().unwrap().len() + 20;
            let has_enough = |_| {
                thread::sleep(Duration::from_millis(10));
                acknowledged.lock().unwrap().len() >= enough
            };
            if !(0..6000).any(has_enough) || round == 4 {
                break;
            }
            server.crash();
            server.up();
        }
        is_over.store(true, SeqCst);
    });

    let (acknowledged, faults) = (acknowledged.into_inner().unwrap(), faults.into_inner().unwrap());
    assert!(acknowledged.len() >= 80, "the hosts did not go on: {faults:?}");
    assert!(
        !faults.is_empty() && faults.is_subset(&["unreachable", "unsettled"].into()),
        "{faults:?}"
    );
    let stored = Vec::from_iter(claims(&witness).iter().map(words));
    assert!(acknowledged.iter().all(|text| stored.contains(text)));
    assert_eq!(observations(&witness), 3 + stored.len() as u64);
    witness.operator("test").verify(None).unwrap();
}

#[test]
fn a_host_that_stalls_with_the_lock_is_timed_out_and_its_call_undone() {
    let Some(server) = Server::shared() else { return };
    let address = server.address();
    let other = create(&address);
    let stalling = Store::open(address.url() + "&stall_timeout=1").unwrap();
    let impatient = Store::options().wait(Duration::from_millis(20)).open(address.url()).unwrap();
    let mut lost = None;
    let stalled = stalling.transaction(|tx| {
        lost = Some(tx.begin(Scope::new())?);
        thread::scope(|scope| {
            scope.spawn(|| {
                assert_eq!(code(impatient.begin(Scope::new())), "busy");
                pinned(&other);
            });
        });
        Ok::<_, Failure>(())
    });
    assert_eq!(code(stalled), "unreachable");
    assert_eq!(code(stalling.resume(lost.unwrap())), "unknown_run");
    pinned(&stalling);
}

#[test]
fn a_host_that_stalls_in_the_middle_of_a_statement_is_ended_by_the_next() {
    let Some(server) = Server::shared() else { return };
    let (address, proxy) = (server.address(), Proxy::to(server.port));
    create(&address);
    let hasty = |address: &Address| Store::open(address.url() + "&stall_timeout=1").unwrap();
    let (stalling, other) = (hasty(&address.via(proxy.port)), hasty(&address));
    let run = pinned(&stalling);
    let (trips, _) = proxy.count(|| run.observe(ticket("first")));
    proxy.plan(trips - 1, Cut::Stall);
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(code(run.observe(ticket("second"))), "unreachable"));
        while !proxy.has_cut() {
            thread::sleep(Duration::from_millis(5));
        }
        pinned(&other);
    });
    assert_eq!(observations(&other), 1);
}

#[test]
fn long_work_under_the_lock_is_no_stall() {
    let Some(server) = Server::shared() else { return };
    let address = server.address();
    create(&address);
    let store = Store::open(address.url() + "&stall_timeout=2").unwrap();
    let slow = store.transaction(|tx| {
        (0..25).try_for_each(|_| {
            thread::sleep(Duration::from_millis(100));
            tx.begin(Scope::new()).map(drop)
        })
    });
    slow.unwrap();
}

#[test]
fn a_row_changed_behind_the_stores_back_is_never_served() {
    let Some(server) = Server::shared() else { return };
    let address = server.address();
    let run = pinned(&create(&address));
    run.observe(ticket("poison")).unwrap();
    let rows = format!("{}.hearsay_rows", address.schema);
    for outcome in ["damaged", "ok"] {
        server.sql(
            "agents",
            &format!(
                "UPDATE {rows} SET id = set_bit(id, 0, 1 - get_bit(id, 0)) WHERE id IS NOT NULL"
            ),
        );
        assert_eq!(code(open(&address).operator("test").verify(None)), outcome);
    }
    let flip = "value = set_byte(value, 3, get_byte(value, 3) # 1)";
    server.sql("agents", &format!(r"UPDATE {rows} SET {flip} WHERE substr(key, 1, 2) = '\x0172'"));
    assert_eq!(code(run.authorize("restart", json!({}))), "damaged");
    assert_eq!(code(open(&address).operator("test").verify(None)), "damaged");
}
