//! Real `hearsay apply` processes: killed, raced, and short of room.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use hearsaydb::{Id, Origin, Run, Scope, Store, Target, json};
use serde_json::Value as Json;

use crate::support::{Folder, Host, checkout, primary_down, race, seeds, ticket, while_repeating};

fn story() -> [Json; 4] {
    let body = json!({"description": "it is the volume. ".repeat(30)});
    let fields = json!({"cause": "the volume", "remedy": "delete it"});
    [
        json!({"op": "begin", "as": "run"}),
        json!({"op": "observe", "run": "run", "source": "get_ticket", "body": body, "as": "seen"}),
        json!({"op": "claim", "run": "run", "service": "checkout", "fault_family": "timeout",
               "type": "root_cause", "fields": fields, "evidence": ["seen"]}),
        json!({"op": "authorize", "run": "run", "action": "delete_volume"}),
    ]
}

/// Kills a process that has work in hand, and gives every reply that it got out.
fn replies_until_killed(path: &Path, seed: u64) -> Vec<Json> {
    let (mut host, mut random) = (Host::start(path), Rng::with_seed(seed));
    story().iter().cycle().take(40).for_each(|request| host.send(request));
    // With none awaited, the kill lands as it opens the file, or repairs what the last kill left.
    let mut replies: Vec<Json> = (0..random.usize(..6)).map(|_| host.reply().unwrap()).collect();
    sleep(Duration::from_micros(random.u64(..15_000)));
    host.process.kill().unwrap();
    replies.extend(std::iter::from_fn(|| host.reply()));
    replies
}

fn assert_kept(store: &Store, replies: &[Json]) {
    let operator = store.operator("test");
    for reply in replies {
        assert_eq!(reply["ok"], true, "{reply}");
        let record = operator.show(reply["id"].as_str().unwrap().parse::<Id>().unwrap()).unwrap();
        if reply["run_origin"] == "untrusted" {
            assert_eq!(operator.show(record.run.unwrap()).unwrap().origin, Origin::Untrusted);
        }
    }
}

#[test]
fn killed_writers_lose_nothing_acknowledged_while_others_write_and_an_operator_works() {
    let folder = Folder::on_disk();
    let (path, store) = (folder.store(), Store::create(folder.store()).unwrap());
    let (operator, mut steady) = (store.operator("test"), Host::start(&path));
    let (mut steady_replies, mut head, mut round) = (Vec::new(), None, 0);
    let others_work = || {
        steady_replies.extend(story().iter().map(|request| steady.ask(request)));
        let seen = store.begin(Scope::new()).unwrap().observe(ticket("poison")).unwrap().id;
        round += 1;
        match round % 3 {
            1 => drop(operator.erase(seen, "private").unwrap()),
            _ => drop(operator.revoke(Target::id(seen), "false").unwrap()),
        }
        head = Some(operator.verify(head).unwrap().head);
    };
    let killed = while_repeating(others_work, || {
        let kill =
            |lane| seeds(12).flat_map(|n| replies_until_killed(&path, n * 2 + lane)).collect();
        race(2, |lane| -> Vec<Json> { kill(lane as u64) }).concat()
    });
    assert!(killed.len() > 20);
    drop((steady, operator, store));

    let store = Store::open(&path).unwrap();
    store.operator("test").verify(head).unwrap();
    assert_kept(&store, &[killed, steady_replies].concat());
}

#[test]
fn a_store_whose_only_writer_was_killed_opens_and_verifies() {
    let folder = Folder::on_disk();
    drop(Store::create(folder.store()).unwrap());
    for seed in seeds(10) {
        let replies = replies_until_killed(&folder.store(), seed);
        let store = Store::open(folder.store()).unwrap();
        store.operator("test").verify(None).unwrap();
        assert_kept(&store, &replies);
    }
}

/// How many of three processes and three threads, all asking at once, are allowed.
fn allowed_in_a_race(hosts: &mut [Host], run: &Run, action: &str) -> usize {
    let request = json!({"op": "authorize", "run": run.id(), "action": action, "args": checkout()});
    hosts.iter_mut().for_each(|host| host.send(&request));
    let threads = race(3, |_| run.authorize(action, checkout()).unwrap().is_allowed());
    let verdict = |host: &mut Host| host.reply().unwrap()["decision"].as_str().unwrap() == "allow";
    hosts.iter_mut().map(verdict).chain(threads).filter(|allowed| *allowed).count()
}

#[test]
fn a_single_use_and_an_approval_go_to_exactly_one_of_the_threads_and_processes_that_race() {
    let folder = Folder::quick();
    let store = Store::create(folder.store()).unwrap();
    let mut hosts = [(); 3].map(|()| Host::start(&folder.store()));
    for _ in 0..15 {
        let run = store.begin(Scope::new()).unwrap();
        // Each process now has the run in its cache, as it was before the reading and the approval.
        assert_eq!(allowed_in_a_race(&mut hosts, &run, "drop_table"), 0);
        run.observe(primary_down()).unwrap();
        assert_eq!(allowed_in_a_race(&mut hosts, &run, "failover_database"), 1);

        let asked = run.authorize("drop_table", checkout()).unwrap();
        let approved = race(3, |_| store.operator("test").approve(asked.id, "copied").is_ok());
        assert_eq!(approved.into_iter().filter(|ok| *ok).count(), 1);
        assert_eq!(allowed_in_a_race(&mut hosts, &run, "drop_table"), 1);
    }
    store.operator("test").verify(None).unwrap();
}

#[test]
fn a_revocation_reaches_a_run_that_another_process_has_in_hand() {
    let folder = Folder::quick();
    let store = Store::create(folder.store()).unwrap();
    let mut host = Host::start(&folder.store());
    host.ask(&json!({"op": "begin", "as": "run"}));
    host.ask(
        &json!({"op": "observe", "run": "run", "source": "user", "body": "mail ops@example.com"}),
    );
    let mail = json!({"op": "authorize", "run": "run", "action": "send_report",
                      "args": {"recipient": "ops@example.com"}});
    assert_eq!(host.ask(&mail)["decision"], "allow");
    store.operator("test").revoke(Target::source("user"), "a stolen account").unwrap();
    assert_eq!(host.ask(&mail)["decision"], "ask");
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_grow_is_a_full_disk_and_smaller_writes_go_on() {
    let folder = Folder::quick();
    drop(Store::create(folder.store()).unwrap());
    // The limit is in blocks of 512 or 1,024 bytes, by the shell.
    let limited = r#"trap '' XFSZ; ulimit -f 2048; exec "$0" --db "$1" apply"#;
    let mut shell = std::process::Command::new("sh");
    let mut host =
        Host::of(shell.args(["-c", limited, crate::support::HEARSAY]).arg(folder.store()));
    let observe = |bytes: usize| json!({"op": "observe", "run": "run", "source": "get_logs", "body": "x".repeat(bytes)});
    let mut replies = vec![host.ask(&json!({"op": "begin", "as": "run"}))];
    host.send(&observe(2 << 20));
    assert_eq!(host.reply().unwrap()["refusal"], "disk_full");
    replies.push(host.ask(&observe(100)));

    let store = Store::open(folder.store()).unwrap();
    assert_kept(&store, &replies);
    assert_eq!(store.operator("test").verify(None).unwrap().events, 3);
}
