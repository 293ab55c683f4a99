//! `cargo bench --bench fleet` times a store on a throwaway PostgreSQL server, with the server's
//! default settings. `docs/postgres.md` has the method and the figures.

mod crowd;
#[allow(dead_code, reason = "it is the other benchmark's")]
#[path = "../speed/data.rs"]
mod data;
#[allow(dead_code, reason = "it is the other benchmark's")]
#[path = "../speed/harness.rs"]
mod harness;
#[allow(dead_code, reason = "it is the other benchmark's")]
#[path = "../speed/ours.rs"]
mod ours;
#[path = "../../tests/support/proxy.rs"]
mod proxy;
#[path = "../../tests/support/server.rs"]
mod server;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hearsaydb::{Request, Scope, Store, json};

use data::{CLAIMS_PER_RUN, Data, Item};
use harness::{Harness, time};
use proxy::Proxy;
use server::{Address, Server};

fn open(address: &Address) -> Store {
    ours::open(Path::new(&address.url()))
}

fn filled(server: &Server, claims: usize) -> Address {
    let (address, mut data) = (server.address(), Data::new(1));
    let store = open(&address);
    for _ in 0..claims / 100 {
        let mut requests = Vec::new();
        for items in data.items(100).chunks(CLAIMS_PER_RUN) {
            requests.push(json!({"op": "begin", "as": "run"}));
            for item @ Item { key, source, body, fields } in items {
                requests
                    .push(json!({"op": "observe", "run": "run", "source": source, "body": body,
                    "args": item.args(), "as": "seen"}));
                requests.push(json!({"op": "claim", "run": "run", "service": key.service,
                    "fault_family": key.fault_family, "type": "root_cause", "fields": fields, "evidence": ["seen"]}));
            }
            requests.push(json!({"op": "close", "run": "run"}));
        }
        let batch: Request =
            json!({"op": "batch", "requests": requests}).to_string().parse().unwrap();
        store.execute(batch).unwrap();
    }
    server.sql("agents", "VACUUM");
    server.sql("agents", "CHECKPOINT");
    address
}

fn claims(store: &Store, data: &mut Data, count: u64) -> Duration {
    let items = data.items(count as usize);
    let (run, seen) = ours::prepare(store, &items);
    time(|| ours::file_claims(&run, &items, &seen))
}

/// Each in a new run, so that it shows something new and must commit.
fn recalls(store: &Store, data: &mut Data, count: u64) -> Duration {
    let recall = |key| {
        let run = store.begin(Scope::new()).unwrap();
        time(|| run.recall(ours::query(key)).unwrap())
    };
    data.keys(count).iter().map(recall).sum()
}

/// Prepared, and durable as the claim is.
fn inserts(address: &Address) -> impl Fn(&mut Data, u64) -> Duration + use<> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (client, insert) = runtime.block_on(async {
        let url = address.url().replace(&format!("?schema={}", address.schema), "");
        let (client, connection) =
            tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        let table = "CREATE TABLE IF NOT EXISTS plain (id bigserial PRIMARY KEY, fields text)";
        client.batch_execute(table).await.unwrap();
        let insert = client.prepare("INSERT INTO plain (fields) VALUES ($1)").await.unwrap();
        (client, insert)
    });
    move |data, count| {
        let rows = Vec::from_iter((0..count).map(|_| json!(data.item().fields).to_string()));
        time(|| {
            rows.iter()
                .for_each(|row| _ = runtime.block_on(client.execute(&insert, &[row])).unwrap())
        })
    }
}

fn main() {
    if crowd::be_a_host() {
        return;
    }
    let Some(server) = Server::start("") else { return };
    let mut harness = Harness::new();
    let size = if harness.timed { 20_000 } else { 100 };
    let (usual, far) =
        (filled(&server, size), Proxy::delayed(server.port, Duration::from_millis(1)));
    let places = [("", usual.clone(), true), (", 1 ms each way", usual.via(far.port), false)];

    for (place, address, has_target) in &places {
        harness.compare(&format!("claim{place}"), "one INSERT", has_target.then_some(5.0), || {
            let (store, inserts, mut data) = (open(address), inserts(address), Data::new(2));
            move |count| [claims(&store, &mut data, count), inserts(&mut data, count)]
        });
    }
    let large = std::cell::LazyCell::new(|| filled(&server, size * 10));
    for (name, work) in [("claim", claims as fn(&Store, &mut Data, u64) -> _), ("recall", recalls)]
    {
        harness.compare(&format!("growth: {name}"), "a tenth the size", Some(1.5), || {
            let mut sides = [&*large, &usual].map(|address| (open(address), Data::new(3)));
            move |count| sides.each_mut().map(|(store, data)| work(store, data, count))
        });
    }
    for (place, address, has_target) in &places {
        let target = has_target.then_some(1.0);
        crowd::compare(&mut harness, &format!("crowd{place}"), target, &vec![address.clone(); 8]);
    }
    let apart = [(); 8].map(|()| server.address().via(far.port));
    crowd::compare(&mut harness, "crowd on 8 stores, 1 ms each way", None, &apart);

    let is_timed = harness.timed;
    harness.finish();
    // It needs a release build of the Python package, so it runs only when named.
    if is_timed && std::env::args().any(|word| word == "langgraph") {
        let new = server.address();
        let urls = places.map(|(_, address, _)| new.via(address.port).url());
        let mut python = Command::new(".venv/bin/python");
        assert!(
            python.arg("python/benches/postgres_store.py").args(urls).status().unwrap().success()
        );
    }
}
