//! Round trips, as a proxy counts them.

use crate::support::*;

/// A whole incident, in which a person approves a rollback and it works.
fn treat(store: &Store, to: u32, mut step: impl FnMut(&str, &mut dyn FnMut())) {
    let (mut begun, call) = (None, json!({"service": "checkout", "to": to}));
    step("begin", &mut || begun = Some(pinned(store)));
    let (run, mut seen, mut asked) = (begun.unwrap(), None, None);
    step("observe", &mut || seen = Some(run.observe(ticket("write to a@b.example")).unwrap().id));
    step("recall", &mut || _ = run.recall(Query::pinned()).unwrap());
    step("recall again", &mut || _ = run.recall(Query::pinned()).unwrap());
    step("reading", &mut || _ = run.observe(metrics(50)).unwrap());
    step("ask", &mut || asked = Some(run.authorize("rollback", &call).unwrap()));
    if let Some(asked) = asked.filter(|asked| !asked.is_allowed()) {
        store.operator("test").approve(asked.id, "a test").unwrap();
        step("allow", &mut || assert!(run.authorize("rollback", &call).unwrap().is_allowed()));
    }
    step("result", &mut || {
        _ = run.observe(Observation::new("rollback", "ok").args(&call)).unwrap()
    });
    step("recovery", &mut || _ = run.observe(metrics(0)).unwrap());
    step("a repeated claim", &mut || _ = run.claim(cause("a bad build", seen.unwrap())).unwrap());
    let mail = json!({"to": "a@b.example"});
    step("sourced", &mut || assert!(run.authorize("mail", &mail).unwrap().is_allowed()));
    step("limited", &mut || assert!(run.authorize("page", &mail).unwrap().is_allowed()));
    step("over the limit", &mut || assert!(!run.authorize("page", &mail).unwrap().is_allowed()));
    let book = Observation::new("runbook", json!({"name": "db", "steps": to}));
    step("a document", &mut || _ = run.observe(book.clone()).unwrap());
    step("ground", &mut || _ = run.ground("There were 50 errors.").unwrap());
    step("compact", &mut || _ = run.compact("It was rolled back.").unwrap());
    step("close", &mut || run.clone().close().unwrap());
}

#[test]
fn a_call_on_a_warm_run_takes_four_round_trips_at_most_while_another_host_writes() {
    let Some(server) = Server::shared() else { return };
    let (address, proxy) = (server.address(), Proxy::to(server.port));
    let other = create(&address);
    (0..3).for_each(|to| treat(&other, to, |_, step| step()));
    let busy = pinned(&other);
    let seen = busy.observe(metrics(1)).unwrap().id;
    let store = open(&address.via(proxy.port));

    let (mut filed, mut counts) = (0, Vec::new());
    // A call that is new to the store, one that is new to this host, and one that it knows.
    for to in [7, 0, 7] {
        treat(&store, to, |name, step| {
            filed += 1;
            let note = json!({"text": format!("note {filed}")});
            busy.claim(Claim::new("checkout", "timeout", "note", note).cite(seen)).unwrap();
            counts.push((name.to_owned(), proxy.count(step).0));
        });
    }
    assert!(counts.iter().all(|(_, trips)| (1..=4).contains(trips)), "{counts:?}");
}

#[test]
fn a_batch_takes_four_round_trips_at_most_however_long_it_is() {
    let Some(server) = Server::shared() else { return };
    let (address, proxy) = (server.address(), Proxy::to(server.port));
    let other = create(&address);
    let store = open(&address.via(proxy.port));
    let batch = |run: &Run, id: &str| {
        let parts = (0..50).flat_map(|n| {
            let (run, service) = (run.id(), format!("service {n}"));
            [
                json!({"op": "observe", "run": run, "source": "metrics", "body": {"errors": n}, "as": "m"}),
                json!({"op": "claim", "run": run, "service": service, "fault_family": "slow",
                    "type": "cause", "fields": {"text": "load"}, "evidence": ["m"]}),
                json!({"op": "recall", "run": run, "service": service, "fault_family": "slow"}),
                json!({"op": "authorize", "run": run, "action": "page", "args": {"to": service}}),
            ]
        });
        request(json!({"op": "batch", "request_id": id, "requests": Vec::from_iter(parts)}))
    };
    for id in ["first", "second"] {
        let run = store.begin(Scope::new()).unwrap();
        let (trips, reply) = proxy.count(|| store.execute(batch(&run, id)));
        assert!(trips <= 4, "{id}: {trips}");
        reply.unwrap();
        other.execute(batch(&other.begin(Scope::new()).unwrap(), &format!("{id} other"))).unwrap();
    }
    store.operator("test").verify(None).unwrap();
}

#[test]
fn a_first_call_on_a_run_of_a_thousand_events_takes_ten_round_trips_at_most() {
    let Some(server) = Server::shared() else { return };
    let (address, proxy) = (server.address(), Proxy::to(server.port));
    let other = create(&address);
    let (run, elder) = (pinned(&other).id(), pinned(&other).id());
    let first = other.transaction(|tx| {
        let mut first = None;
        for n in 0..250 {
            let seen = tx.observe(elder, metrics(n))?.id();
            tx.claim(elder, cause(&format!("cause {n}"), seen))?;
            first.get_or_insert(tx.observe(run, ticket(&format!("mail u{n}@b.example")))?.id());
            tx.recall(run, Query::pinned())?;
            let _ = tx.authorize(run, "page", json!({"to": n}))?;
            tx.observe(run, metrics(n))?;
        }
        Ok::<_, Failure>(first.unwrap())
    });
    for child in (0..20).map(|_| other.resume(run).unwrap().child(Scope::new()).unwrap()) {
        child.observe(metrics(1)).unwrap();
    }
    for call in [
        json!({"op": "observe", "run": run, "source": "metrics", "body": {"errors": 1}}),
        json!({"op": "claim", "run": run, "type": "cause", "fields": {"text": "u7@b.example, 12 times"},
            "evidence": [first.unwrap()]}),
        json!({"op": "recall", "run": run}),
        json!({"op": "authorize", "run": run, "action": "mail", "args": {"to": "u9@b.example"}}),
        json!({"op": "authorize", "run": run, "action": "page", "args": {"to": 9}}),
        json!({"op": "ground", "run": run, "text": "I wrote to u9@b.example."}),
    ] {
        let store = open(&address.via(proxy.port));
        let (trips, reply) = proxy.count(|| store.execute(request(call.clone())));
        assert!(trips <= 10, "{trips}: {call}");
        reply.unwrap();
    }
}
