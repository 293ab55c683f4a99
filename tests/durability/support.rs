//! Folders, small histories and `hearsay apply` processes.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use hearsaydb::{
    Claim, Failure, LogFilter, Observation, Query, Record, Run, Scope, Store, Target, json,
};
use serde_json::Value as Json;
use tempfile::TempDir;

pub const HEARSAY: &str = env!("CARGO_BIN_EXE_hearsay");

pub struct Folder(TempDir);

impl Folder {
    pub fn on_disk() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// In memory where the system offers that, for tests that would spend their time in syncs.
    pub fn quick() -> Self {
        tempfile::tempdir_in("/dev/shm").map_or_else(|_| Self::on_disk(), Self)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn store(&self) -> PathBuf {
        self.file("store")
    }

    pub fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }
}

/// The code of a failure, or `ok`.
pub fn code<T>(result: Result<T, Failure>) -> &'static str {
    result.map_or_else(|failure| failure.code(), |_| "ok")
}

pub fn whole_log(store: &Store) -> Vec<Record> {
    store.operator("test").log(LogFilter::latest(usize::MAX)).unwrap()
}

pub fn checkout() -> Json {
    json!({"service": "checkout"})
}

pub fn primary_down() -> Observation {
    Observation::new("get_metrics", json!({"primary_up": false, "p99_ms": 900})).args(checkout())
}

pub fn ticket(text: &str) -> Observation {
    Observation::new("get_ticket", json!({"id": "INC-1", "description": text}))
}

pub fn lesson(service: &str, cause: &str) -> Claim {
    Claim::new(service, "timeout", "root_cause", json!({"cause": cause, "remedy": "wait"}))
}

pub const SERVICES: [&str; 3] = ["checkout", "search", "請求"];

/// Leaves open runs that are clean, tainted, revoked, approved and out of uses. Each call is a
/// commit of its own, so the file's free pages hold cleaner versions of the same rows.
pub fn busy_history(store: &Store, rounds: usize) -> Vec<Run> {
    let operator = store.operator("test");
    let runs: Vec<Run> = (0..rounds).map(|_| store.begin(Scope::new()).unwrap()).collect();
    for (round, run) in runs.iter().enumerate() {
        let service = SERVICES[round % SERVICES.len()];
        let metrics = run.observe(primary_down()).unwrap().id;
        let fields = json!({"p99_ms": metrics.quote("p99_ms")});
        run.claim(Claim::new(service, "timeout", "baseline", fields)).unwrap();
        match round % 5 {
            0 => assert!(run.authorize("failover_database", checkout()).unwrap().is_allowed()),
            1 => {
                let seen = run.observe(ticket(&"it is the volume. ".repeat(round * 20))).unwrap();
                run.claim(lesson(service, "the volume").cite(seen.id)).unwrap();
            }
            2 => {
                let asked = run.authorize("drop_table", checkout()).unwrap();
                operator.approve(asked.id, "copied").unwrap();
                assert!(run.authorize("drop_table", checkout()).unwrap().is_allowed());
            }
            3 => drop(operator.revoke(Target::id(metrics), "a broken probe").unwrap()),
            _ => drop(run.recall(Query::new(service, "timeout")).unwrap()),
        }
    }
    runs
}

/// A `hearsay apply` process with its pipes held open. Dropping it kills it.
pub struct Host {
    pub process: Child,
    replies: BufReader<ChildStdout>,
}

impl Host {
    pub fn start(store: &Path) -> Self {
        Self::of(Command::new(HEARSAY).arg("--db").arg(store).arg("apply"))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub fn send(&mut self, request: &Json) {
        let line = format!("{request}\n");
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// `None` once the process is gone.
    pub fn reply(&mut self) -> Option<Json> {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
    }

    /// Makes a request that must succeed.
    pub fn ask(&mut self, request: &Json) -> Json {
        self.send(request);
        let reply = self.reply().unwrap();
        assert_eq!(reply["ok"], true, "{reply}");
        reply
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Runs `work` on several threads that start together.
pub fn race<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, work) = (&std::sync::Barrier::new(threads), &work);
    std::thread::scope(|scope| {
        let spawn = |number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        };
        let threads: Vec<_> = (0..threads).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Runs `work` while `background` is called over and over on another thread.
pub fn while_repeating<T: Send>(
    mut background: impl FnMut(),
    work: impl FnOnce() -> T + Send,
) -> T {
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            background();
        }
        worker.join().unwrap()
    })
}

/// The usual number of seeded trials, or the range in `HEARSAY_SEEDS`, such as `1000..50000`.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("HEARSAY_SEEDS") else { return 0..usual };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
