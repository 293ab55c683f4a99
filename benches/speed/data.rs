//! The rows that every side of every comparison stores.

use serde::Serialize;

pub const POLICY: &str = r#"
[sources.user]
trusted = ["*"]

[sources.get_metrics]
trusted = ["*"]

[sources.get_ticket]
trusted = ["service", "host", "p99_ms", "primary_up"]

[claims.root_cause]
fields = { cause = "text", remedy = "text" }

[actions.failover_database]
allow = "checked"
require = [
  { reading = "get_metrics", same = ["service"], field = "primary_up", equals = false, within = "1d", reuse = true },
  { argument = "service", from = "trusted" },
]

[actions.archive]
allow = "checked"
require = [{ argument = "ids", from = "untrusted" }]
"#;

pub const CLAIMS_PER_RUN: usize = 10;
const KEYS: usize = 2000;
const WORDS: &str = "the pool of connections ran dry after a deploy and each retry made queue longer \
    while replica lag grew so reads timed out until cache warmed up again disk latency lock";

#[derive(Clone, Serialize)]
pub struct Key {
    pub service: String,
    pub fault_family: String,
}

#[derive(Serialize)]
pub struct Args<'a> {
    pub service: &'a str,
}

/// About 1 KB as JSON.
#[derive(Serialize)]
pub struct Body {
    service: String,
    host: String,
    p99_ms: u32,
    primary_up: bool,
    pub detail: String,
}

#[derive(Serialize)]
pub struct Fields {
    pub cause: String,
    remedy: String,
}

/// An observation, and a claim that cites it.
pub struct Item {
    pub key: Key,
    pub source: &'static str,
    pub body: Body,
    pub fields: Fields,
}

impl Item {
    pub fn args(&self) -> Args<'_> {
        Args { service: &self.key.service }
    }
}

pub struct Data {
    rng: fastrand::Rng,
    words: Vec<&'static str>,
    /// Zipf's law: the key of rank `n` is drawn in proportion to `1 / n`.
    cumulative: Vec<f64>,
}

impl Data {
    pub fn new(seed: u64) -> Self {
        let cumulative = (1..=KEYS).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        let words = WORDS.split_whitespace().collect();
        Self { rng: fastrand::Rng::with_seed(seed), words, cumulative: cumulative.collect() }
    }

    /// Rank 0 gets about an eighth of all claims.
    pub fn key_of_rank(rank: usize) -> Key {
        Key {
            service: format!("service-{}", rank / 10),
            fault_family: format!("fault-{}", rank % 10),
        }
    }

    pub fn key(&mut self) -> Key {
        let draw = self.rng.f64() * self.cumulative[KEYS - 1];
        Self::key_of_rank(self.cumulative.partition_point(|sum| *sum < draw))
    }

    pub fn keys(&mut self, count: u64) -> Vec<Key> {
        (0..count).map(|_| self.key()).collect()
    }

    /// One in twenty is a ticket, which taints the rest of its run. One claim in four names a
    /// host, which the store must ground.
    pub fn item(&mut self) -> Item {
        let (key, host) = (self.key(), format!("db-{}.internal", self.rng.u32(..100_000)));
        let named = if self.rng.u8(..4) == 0 { host.as_str() } else { "the primary" };
        let fields =
            Fields { cause: format!("on {named} {}", self.prose(70)), remedy: self.prose(50) };
        let (service, p99_ms) = (key.service.clone(), self.rng.u32(20..5000));
        let body = Body { service, host, p99_ms, primary_up: false, detail: self.prose(920) };
        let source = if self.rng.u8(..20) == 0 { "get_ticket" } else { "get_metrics" };
        Item { key, source, body, fields }
    }

    pub fn items(&mut self, count: usize) -> Vec<Item> {
        (0..count).map(|_| self.item()).collect()
    }

    fn prose(&mut self, bytes: usize) -> String {
        let mut text = String::new();
        while text.len() < bytes {
            text += self.words[self.rng.usize(..self.words.len())];
            text += " ";
        }
        text
    }
}
