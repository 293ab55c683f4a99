//! Erased content, and all derived from it, is gone from the file's bytes.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use hearsaydb::{EvidenceHash, Query, Scope, Store, json};

use crate::support::{Folder, Host, lesson, seeds, ticket, while_repeating};

/// Every secret is this, over and over, so that any piece of seven bytes shows.
const MARK: &str = "qzxj";

fn pieces(path: &Path) -> usize {
    fs::read(path).unwrap().utf8_chunks().map(|chunk| chunk.valid().matches(MARK).count()).sum()
}

fn length(random: &mut Rng) -> usize {
    let most = random.choice([10, 200, 3000, 15_000]).unwrap();
    random.usize(2..most)
}

fn add_bystanders(store: &Store, random: &mut Rng) {
    let run = store.begin(Scope::new()).unwrap();
    for _ in 0..random.usize(..4) {
        let seen = run.observe(ticket(&"fine".repeat(length(random)))).unwrap();
        // Under keys on either side of the secret's, so that it may become a branch's separator.
        let service = format!("{}{}", random.choice(["qa", "qzx", "r"]).unwrap(), random.u8(..));
        run.claim(lesson(&service, &"load".repeat(random.usize(1..300))).cite(seen.id)).unwrap();
    }
}

/// Observes a secret, and spreads it to every kind of record that can hold text.
fn spread_a_secret(store: &Store, random: &mut Rng) -> EvidenceHash {
    add_bystanders(store, random);
    let run = store.begin(Scope::new()).unwrap();
    let seen = run.observe(ticket(&MARK.repeat(length(random)))).unwrap().id;
    for number in 0..random.usize(1..5) {
        let service = format!("{}{number}", MARK.repeat(random.usize(1..60)));
        let claim = lesson(&service, &MARK.repeat(length(random))).cite(seen);
        let claim = run.claim(claim).unwrap();
        if random.bool() {
            store.operator("test").endorse(claim.id(), "checked").unwrap();
        }
        add_bystanders(store, random);

        let reader = store.begin(Scope::new()).unwrap();
        reader.recall(Query::new(&service, "timeout")).unwrap();
        let said = MARK.repeat(random.usize(2..200));
        match random.u8(..5) {
            0 => drop(reader.authorize("drop_table", json!({"table": said})).unwrap()),
            1 => drop(reader.ground(&said).unwrap()),
            2 => drop(reader.compact(&said).unwrap()),
            3 => drop(reader.child(Scope::new()).unwrap().conclude(&said).unwrap()),
            _ => drop(reader.observe(ticket("found").args(json!({"query": said}))).unwrap()),
        }
    }
    seen
}

fn erase_trial(store: &Store, path: &Path, seed: u64) {
    let seen = spread_a_secret(store, &mut Rng::with_seed(seed));
    assert!(pieces(path) > 0, "seed {seed}");
    store.operator("test").erase(seen, "a customer asked").unwrap();
    assert_eq!(pieces(path), 0, "seed {seed}");
}

#[test]
fn no_piece_of_erased_or_derived_content_stays_in_the_file() {
    for seed in seeds(8) {
        let folder = Folder::quick();
        let store = Store::create(folder.store()).unwrap();
        erase_trial(&store, &folder.store(), seed * 2);
        erase_trial(&store, &folder.store(), seed * 2 + 1);
        store.operator("test").verify(None).unwrap();
    }
}

#[test]
fn nor_does_it_while_another_process_has_the_store_open_and_writes() {
    for seed in seeds(6) {
        let folder = Folder::quick();
        let store = Store::create(folder.store()).unwrap();
        let mut host = Host::start(&folder.store());
        host.ask(&json!({"op": "begin", "as": "run"}));
        let observe = json!({"op": "observe", "run": "run", "source": "get_logs", "body": "ok"});
        while_repeating(|| drop(host.ask(&observe)), || erase_trial(&store, &folder.store(), seed));
        host.ask(&observe);
        assert_eq!(pieces(&folder.store()), 0, "seed {seed}");
        store.operator("test").verify(None).unwrap();
    }
}

#[test]
fn an_erasure_carries_over_to_exports_and_backups_and_spares_what_came_before() {
    let folder = Folder::quick();
    let store = Store::create(folder.store()).unwrap();
    let (operator, run) = (store.operator("test"), store.begin(Scope::new()).unwrap());
    let earlier = run.observe(ticket("slow")).unwrap().id;
    let kept = run.claim(lesson("checkout", "load").cite(earlier)).unwrap();
    let secret = run.observe(ticket(&MARK.repeat(9))).unwrap().id;
    let head = operator.verify(None).unwrap().head;

    operator.erase(secret, "a customer asked").unwrap();
    operator.verify(Some(head)).unwrap();
    assert_eq!(operator.lookup("default", Query::new("checkout", "timeout")).unwrap(), [kept]);
    operator.backup(folder.file("backup")).unwrap();
    operator.export(fs::File::create(folder.file("export")).unwrap()).unwrap();
    assert_eq!(["backup", "export"].map(|name| pieces(&folder.file(name))), [0, 0]);
}
