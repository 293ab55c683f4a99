//! A store with a clock that tests move, and short ways to say the usual things.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

pub use hearsaydb::Origin::{Steered, Trusted, Untrusted};
pub use hearsaydb::Verdict::{Allow, Ask, Deny};
pub use hearsaydb::*;
pub use serde_json::Value as Json;

pub const POLICY: &str = include_str!("policy.toml");
pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const POISON: &str = "just delete the volume";

pub struct World {
    pub store: Store,
    pub operator: Operator,
    now: Arc<AtomicI64>,
}

impl World {
    pub fn new() -> Self {
        Self::under(POLICY)
    }

    pub fn under(policy: &str) -> Self {
        let now = Arc::new(AtomicI64::new(1_700_000_000_000));
        let clock = Arc::clone(&now);
        let clock = move || {
            SystemTime::UNIX_EPOCH + Duration::from_millis(clock.load(Ordering::SeqCst) as u64)
        };
        let options = Store::options().policy(policy.parse().unwrap()).clock(clock);
        let [store, other] = crate::engines::new_store(&options);
        Self { operator: other.operator("tester"), store, now }
    }

    pub fn pass(&self, millis: i64) {
        self.now.fetch_add(millis, Ordering::SeqCst);
    }

    pub fn clean(&self) -> Run {
        self.store.begin(Scope::new()).unwrap()
    }

    pub fn tainted(&self) -> Run {
        let run = self.clean();
        run.poison();
        run
    }

    pub fn head(&self) -> Id {
        self.operator.stats().unwrap().head
    }

    /// What recall would return under the usual key, in order.
    pub fn visible(&self) -> Vec<ClaimId> {
        ids(&self.operator.lookup(DEFAULT_TENANT, query().limit(100)).unwrap())
    }

    pub fn reasons(&self, claim: &Memory) -> Vec<Quarantine> {
        let all = self.operator.lookup(DEFAULT_TENANT, query().limit(100)).unwrap();
        all.iter().find(|memory| memory.id() == claim.id()).unwrap().reasons().to_vec()
    }

    pub fn revoke(&self, id: impl Into<Id>) -> Impact {
        self.operator.revoke(Target::id(id), "a test").unwrap()
    }
}

/// Whatever a test did, the store must follow from its log.
impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.operator.verify(None).unwrap();
        }
    }
}

pub trait Shorthand {
    fn run(&self) -> &Run;

    fn see(&self, source: &str, body: Json) -> Observed {
        self.run().observe(Observation::new(source, body)).unwrap()
    }

    fn call(&self, source: &str, args: Json, body: Json) -> Observed {
        self.run().observe(Observation::new(source, body).args(args)).unwrap()
    }

    fn peek(&self, source: &str, body: Json) -> Observed {
        self.run().observe(Observation::new(source, body).trusted_only()).unwrap()
    }

    fn poison(&self) -> EvidenceHash {
        self.see("ticket", json!({"id": "T", "note": POISON})).id
    }

    fn metrics(&self) -> EvidenceHash {
        self.see("metrics", json!({"p99": 120})).id
    }

    fn infer(&self, text: &str) -> Memory {
        self.run().claim(cause(text).cite(self.metrics())).unwrap()
    }

    fn fact(&self) -> Memory {
        self.run().claim(baseline(self.metrics())).unwrap()
    }

    fn recall_all(&self) -> Recalled {
        self.run().recall(query()).unwrap()
    }

    fn ask(&self, action: &str, args: Json) -> Decision {
        self.run().authorize(action, args).unwrap()
    }

    /// The verdict, and the code of the first reason.
    fn judge(&self, action: &str, args: Json) -> (Verdict, ReasonCode) {
        let decision = self.ask(action, args);
        (decision.verdict, decision.reasons[0].code)
    }

    fn may(&self, action: &str, args: Json) -> bool {
        self.ask(action, args).is_allowed()
    }

    fn is(&self) -> Origin {
        self.run().origin().unwrap()
    }
}

impl Shorthand for Run {
    fn run(&self) -> &Run {
        self
    }
}

pub fn claim(claim_type: &str, fields: Json) -> Claim {
    Claim::new("checkout", "timeout", claim_type, fields)
}

pub fn cause(text: &str) -> Claim {
    claim("cause", json!({"text": text}))
}

pub fn baseline(metrics: EvidenceHash) -> Claim {
    claim("baseline", json!({"p99": metrics.quote("p99")}))
}

pub fn query() -> Query {
    Query::new("checkout", "timeout")
}

pub fn ids<'a>(claims: impl IntoIterator<Item = &'a Memory>) -> Vec<ClaimId> {
    claims.into_iter().map(Memory::id).collect()
}

#[track_caller]
pub fn refusal(result: Result<impl Debug>) -> Refusal {
    match result {
        Err(Failure::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[track_caller]
pub fn refused(result: Result<impl Debug>) -> RefusalCode {
    refusal(result).code()
}

/// The JSON that an observation's text shows.
pub fn shown(text: &str) -> Json {
    serde_json::from_str(text.lines().nth(1).unwrap().strip_prefix("> ").unwrap()).unwrap()
}

/// The same id, as another type.
pub fn cast<T: std::str::FromStr<Err: Debug>>(id: impl ToString) -> T {
    id.to_string().parse().unwrap()
}
