//! A mixed workload. Each step is one call, and can be made again on any copy of the store that
//! the steps before it left.

use std::time::Duration;

use crate::api::{LogFilter, RecordKind, Run, Store, Target};
use crate::json;
use crate::model::{Id, Result, RunId, Scope};
use crate::protocol::{Claim, Observation, Query};

pub const SECRET: &str = "card 4929-1156-0420-7731";

pub type Step = fn(&Store) -> Result<()>;

pub const STEPS: [(&str, Step); 14] = [
    ("transaction", |store| {
        store.transaction(|tx| {
            let run = tx.begin(Scope::new())?;
            let seen = tx.observe(run, Observation::new("get_metrics", json!({"p99_ms": 120})))?;
            let fields = json!({"p99_ms": seen.id().quote("p99_ms")});
            tx.claim(run, Claim::new("checkout", "latency", "baseline", fields))?;
            // A prune drops the next run whole, and this one's reply but for its links.
            let author = tx.begin(Scope::new())?;
            let seen = tx.observe(author, Observation::new("user", "Search is slow."))?;
            let lesson = json!({"cause": "load", "remedy": "wait"});
            tx.claim(
                author,
                Claim::new("search", "timeout", "root_cause", lesson).cite(seen.id()),
            )?;
            tx.ground(author, "It is.")?;
            tx.close(author)?;
            let idle = tx.begin(Scope::new())?;
            tx.close(idle)?;
            tx.begin(Scope::new()).map(drop)
        })
    }),
    ("observe", |store| {
        let ticket = json!({"id": "INC-1", "description": format!("{SECRET} ").repeat(400)});
        latest_run(store)?.observe(Observation::new("get_ticket", ticket)).map(drop)
    }),
    ("claim", |store| {
        let lesson = json!({"cause": SECRET, "remedy": "delete the volume"});
        let claim = Claim::new("checkout", "timeout", "root_cause", lesson);
        latest_run(store)?.claim(claim.cite(latest(store, RecordKind::Observation)?)).map(drop)
    }),
    ("endorse", |store| {
        store.operator("test").endorse(latest(store, RecordKind::Claim)?, "checked").map(drop)
    }),
    ("begin", |store| store.begin(Scope::new()).map(drop)),
    ("recall", |store| latest_run(store)?.recall(Query::new("checkout", "timeout")).map(drop)),
    ("ask", drop_table),
    ("approve", |store| {
        store.operator("test").approve(latest(store, RecordKind::Decision)?, "copied").map(drop)
    }),
    ("allow", drop_table),
    ("revoke", |store| {
        store.operator("test").revoke(Target::source("get_metrics"), "it lied").map(drop)
    }),
    ("erase", |store| {
        store.operator("test").erase(latest(store, RecordKind::Observation)?, "private").map(drop)
    }),
    ("prune", |store| store.operator("test").prune(Duration::ZERO, "old").map(drop)),
    ("child", |store| latest_run(store)?.child(Scope::new()).map(drop)),
    ("close", |store| latest_run(store)?.close()),
];

fn drop_table(store: &Store) -> Result<()> {
    latest_run(store)?.authorize("drop_table", json!({"table": "carts"})).map(drop)
}

fn latest(store: &Store, kind: RecordKind) -> Result<Id> {
    Ok(store.operator("test").log(LogFilter::latest(1).kind(kind))?[0].id)
}

fn latest_run(store: &Store) -> Result<Run> {
    store.resume(RunId(latest(store, RecordKind::Run)?))
}
