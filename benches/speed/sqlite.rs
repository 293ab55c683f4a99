//! The same rows in tables written by hand, on SQLite at its best.
//!
//! It keeps origins and checks evidence, as a careful team would. It has no hash chain, salts,
//! checksums, field labels, type checks, grounding or prompt text.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, params};

use crate::data::{CLAIMS_PER_RUN, Item, Key};

const SCHEMA: &str = "
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA mmap_size = 4294967296;
PRAGMA cache_size = -49152;
CREATE TABLE IF NOT EXISTS runs (seq INTEGER PRIMARY KEY, tenant TEXT, origin INT, open INT, time INT);
CREATE TABLE IF NOT EXISTS observations (
  seq INTEGER PRIMARY KEY, id BLOB UNIQUE, run INT, source TEXT, args TEXT, body TEXT, origin INT, time INT);
CREATE INDEX IF NOT EXISTS observations_by_run ON observations (run);
CREATE TABLE IF NOT EXISTS claims (
  seq INTEGER PRIMARY KEY, id BLOB UNIQUE, run INT, tenant TEXT, service TEXT, family TEXT,
  type TEXT, fields TEXT, kind INT, origin INT, cited_origin INT, time INT);
CREATE INDEX IF NOT EXISTS recall ON claims (
  tenant, service, family, origin, seq DESC, id, type, fields, kind, cited_origin, time);
CREATE TABLE IF NOT EXISTS evidence (observation INT, claim INT, PRIMARY KEY (observation, claim)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS shown (claim INT, run INT, PRIMARY KEY (claim, run)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS decisions (seq INTEGER PRIMARY KEY, run INT, action TEXT, args TEXT, allowed INT, time INT);
";

type Hash = [u8; 32];
/// Position, id, type, fields, kind, origin, cited origin and time.
type ClaimRow = (i64, Hash, String, String, u8, u8, u8, i64);

pub struct Sqlite(Connection);

fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

fn hash(run: i64, content: &str) -> Hash {
    blake3::Hasher::new().update(&run.to_be_bytes()).update(content.as_bytes()).finalize().into()
}

fn json(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).unwrap()
}

impl Sqlite {
    pub fn open(path: &Path) -> Self {
        let connection = Connection::open(path).unwrap();
        connection.execute_batch(SCHEMA).unwrap();
        connection.set_prepared_statement_cache_capacity(32);
        Self(connection)
    }

    fn run(&self, sql: &str, params: impl rusqlite::Params) -> i64 {
        self.0.prepare_cached(sql).unwrap().execute(params).unwrap();
        self.0.last_insert_rowid()
    }

    pub fn commit<T>(&self, work: impl FnOnce() -> T) -> T {
        self.run("BEGIN IMMEDIATE", []);
        let result = work();
        self.run("COMMIT", []);
        result
    }

    pub fn begin(&self) -> i64 {
        self.run("INSERT INTO runs VALUES (NULL, 'default', 0, 1, ?)", [now()])
    }

    fn taint(&self, run: i64, origin: u8) {
        if origin > 0 {
            self.run("UPDATE runs SET origin = max(origin, ?) WHERE seq = ?", params![origin, run]);
        }
    }

    pub fn observe(&self, run: i64, item: &Item) -> Hash {
        let body = json(&item.body);
        let (id, origin) = (hash(run, &body), if item.source == "get_ticket" { 2 } else { 0 });
        let row = params![id, run, item.source, json(item.args()), body, origin, now()];
        self.run("INSERT INTO observations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row);
        self.taint(run, origin);
        id
    }

    pub fn claim(&self, run: i64, item: &Item, evidence: Hash) {
        let sql =
            "SELECT o.seq, o.origin, r.origin FROM observations o JOIN runs r ON r.seq = o.run
                   WHERE o.id = ? AND o.run = ? AND r.open";
        let mut check = self.0.prepare_cached(sql).unwrap();
        let (observation, cited, origin): (i64, u8, u8) =
            check.query_row(params![evidence, run], |row| row.try_into()).unwrap();
        let (fields, Key { service, fault_family }) = (json(&item.fields), &item.key);
        let row =
            params![hash(run, &fields), run, service, fault_family, fields, origin, cited, now()];
        let sql =
            "INSERT INTO claims VALUES (NULL, ?, ?, 'default', ?, ?, 'root_cause', ?, 1, ?, ?, ?)";
        let claim = self.run(sql, row);
        self.run("INSERT INTO evidence VALUES (?, ?)", [observation, claim]);
    }

    pub fn lookup(&self, key: &Key) -> Vec<ClaimRow> {
        let sql = "SELECT seq, id, type, fields, kind, origin, cited_origin, time FROM claims INDEXED BY recall
                   WHERE tenant = 'default' AND service = ? AND family = ? ORDER BY origin, seq DESC LIMIT 10";
        let mut select = self.0.prepare_cached(sql).unwrap();
        let rows = select.query_map([&key.service, &key.fault_family], |row| row.try_into());
        rows.unwrap().map(Result::unwrap).collect()
    }

    pub fn load(&self, items: &[Item]) {
        self.commit(|| {
            for items in items.chunks(CLAIMS_PER_RUN) {
                let run = self.begin();
                items.iter().for_each(|item| self.claim(run, item, self.observe(run, item)));
                self.run("UPDATE runs SET open = 0 WHERE seq = ?", [run]);
            }
        });
    }

    pub fn incident(&self, items: &[Item]) {
        let run = self.commit(|| self.begin());
        let seen: Vec<Hash> =
            items.iter().map(|item| self.commit(|| self.observe(run, item))).collect();
        self.commit(|| self.recall(run, &items[0]));
        self.commit(|| self.claim(run, &items[0], seen[0]));
        self.commit(|| self.decide(run, &items[0]));
    }

    pub fn incident_in_batches(&self, items: &[Item]) {
        let (run, alert) = self.commit(|| {
            let run = self.begin();
            (run, self.observe(run, &items[0]))
        });
        self.commit(|| {
            items[1..].iter().for_each(|item| _ = self.observe(run, item));
            self.recall(run, &items[0]);
        });
        self.commit(|| {
            self.claim(run, &items[0], alert);
            self.decide(run, &items[0]);
        });
    }

    fn recall(&self, run: i64, item: &Item) {
        for (claim, _, _, _, _, origin, ..) in self.lookup(&item.key) {
            self.run("INSERT INTO shown VALUES (?, ?)", [claim, run]);
            self.taint(run, origin);
        }
    }

    fn decide(&self, run: i64, item: &Item) {
        let args = json(item.args());
        let sql = "SELECT body ->> 'primary_up' FROM observations
                   WHERE run = ? AND source = 'get_metrics' AND args = ? ORDER BY seq DESC LIMIT 1";
        let mut reading = self.0.prepare_cached(sql).unwrap();
        let up: Option<bool> =
            reading.query_row(params![run, args], |row| row.get(0)).optional().unwrap();
        let row = params![run, args, up == Some(false), now()];
        self.run("INSERT INTO decisions VALUES (NULL, ?, 'failover_database', ?, ?, ?)", row);
    }

    pub fn vacuum_into(&self, path: &Path) {
        self.run("VACUUM INTO ?", [path.to_str().unwrap()]);
    }
}
