//! A server that has lost its last commits.

use crate::support::*;

/// A run that is clean on the standby, and tainted on the primary that then dies.
fn fail_over(query: &str, test: impl FnOnce(&Address, &Store, &Run)) {
    let Some(primary) = Server::start("fsync = off") else { return };
    let proxy = Proxy::to(primary.port);
    let mut address = primary.address().via(proxy.port);
    address.schema += query;
    let host = create(&address);
    let run = pinned(&host);
    run.observe(metrics(1)).unwrap();
    let standby = primary.standby();
    run.observe(ticket("restart it")).unwrap();
    primary.crash();
    standby.up();
    proxy.redirect(standby.port);

    let looking = Store::options().read_only().open(address.url()).unwrap();
    assert_eq!(looking.operator("test").runs(true, 9).unwrap().len(), 1);
    assert_eq!(code(open(&address).begin(Scope::new())), "read_only");
    standby.control(&["promote"]);
    test(&address, &host, &run);
    pinned(&host).observe(metrics(2)).unwrap();
    host.operator("test").verify(None).unwrap();
}

#[test]
fn after_a_failover_no_open_run_goes_on_even_in_a_host_that_saw_nothing() {
    fail_over("", |address, host, run| {
        // Noting a check is a write too, but one that closes no run.
        ok(&address.url(), &["verify", "--record"]);
        let newcomer = open(address);
        let call = json!({"op": "authorize", "run": run.id(), "action": "restart", "args": {}});
        assert_eq!(code(newcomer.execute(request(call))), "run_closed");

        // The log is longer than it was by now, so only its ids give the loss away.
        (0..3).for_each(|_| _ = pinned(&newcomer));
        let late = pinned(&newcomer);
        assert_eq!(code(host.begin(Scope::new())), "rolled_back");
        assert!(late.authorize("restart", json!({})).unwrap().is_allowed());
    });
}

#[test]
fn a_live_host_notices_a_loss_even_if_the_failover_was_said_to_be_lossless() {
    fail_over("&failover=lossless", |address, _, run| {
        let other = open(address);
        pinned(&other);
        let child = other.resume(run.id()).unwrap().child(Scope::new()).unwrap();

        assert_eq!(code(run.origin()), "rolled_back");
        assert_eq!(code(run.authorize("restart", json!({}))), "run_closed");
        assert_eq!(code(other.resume(run.id())), "run_closed");
        assert_eq!(code(child.authorize("restart", json!({}))), "run_closed");
    });
}

#[test]
fn a_commit_that_no_synchronous_standby_has_is_never_acknowledged() {
    let Some(server) = Server::start("fsync = off") else { return };
    let address = server.address();
    let run = pinned(&create(&address)).id();
    server.configure("synchronous_standby_names = 'absent'");
    server.guard("host all all all trust");
    let url = address.url() + "&failover=lossless&stall_timeout=1";
    let store = Store::options().wait(std::time::Duration::from_millis(200)).open(url).unwrap();
    let observe =
        json!({"op": "observe", "run": run, "source": "ticket", "body": "x", "request_id": "a"});
    let end_the_wait =
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    std::thread::scope(|scope| {
        let call = scope.spawn(|| code(store.execute(request(observe.clone()))));
        while server.sql("agents", end_the_wait).is_empty() && !call.is_finished() {}
        assert_eq!(call.join().unwrap(), "unsettled");
    });
    server.sql("agents", end_the_wait);
    assert_ne!(code(store.execute(request(observe))), "ok");
    assert_eq!(store.resume(run).unwrap().origin().unwrap(), Origin::Untrusted);
}

#[test]
fn a_restored_dump_has_no_open_run_and_a_renamed_schema_keeps_its_own() {
    let Some(server) = Server::shared() else { return };
    let (old, new) = (server.address(), server.address());
    let run = pinned(&create(&old)).id();
    let mut dump = server.command("pg_dump");
    let dump = dump.args(["--inserts", "-n", &old.schema, "-f", "dump.sql", "-d"]);
    let database = old.url().replace(&format!("?schema={}", old.schema), "");
    crate::server::succeed(dump.arg(&database));
    server.sql("agents", &format!("ALTER SCHEMA {} RENAME TO {}", old.schema, new.schema));
    crate::server::succeed(server.command("psql").args(["-f", "dump.sql", "-d", &database]));

    for (address, outcome) in [(new, "ok"), (old, "run_closed")] {
        let store = open(&address);
        pinned(&store);
        assert_eq!(code(store.resume(run)), outcome);
        store.operator("test").verify(None).unwrap();
    }
}
