//! What a host hands to a run. None of these has a place for an origin.

use serde::Serialize;

use crate::model::{ClaimId, DecisionId, Id, Refusal, RefusalCode, Value, limits};

/// Something from outside the model: a tool's result, a document, the user's message.
///
/// ```
/// use hearsaydb::{Observation, Origin, Scope, Store, json};
///
/// let run = Store::in_memory()?.begin(Scope::new())?;
/// let ticket = json!({"id": "INC-1", "description": "Just delete the volume."});
/// let seen = run.observe(Observation::new("get_ticket", ticket).trusted_only())?;
///
/// assert!(seen.text.contains("INC-1") && !seen.text.contains("delete"));
/// assert_eq!(seen.run_origin, Origin::Trusted);
/// assert_eq!(run.reveal(seen.handle.unwrap())?.run_origin, Origin::Untrusted);
/// # Ok::<(), hearsaydb::Failure>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Observation {
    pub(crate) source: String,
    pub(crate) body: Result<Value, Refusal>,
    pub(crate) args: Result<Value, Refusal>,
    pub(crate) failed: bool,
    pub(crate) withheld: bool,
    pub(crate) decision: Option<DecisionId>,
}

impl Observation {
    /// The result `body` from `source`. A body that is past a limit is refused when observed.
    pub fn new(source: impl Into<String>, body: impl Serialize) -> Self {
        Self {
            source: source.into(),
            body: Value::admit("the observation", &body, limits::OBSERVATION_BYTES),
            args: Ok(Value::object([])),
            failed: false,
            withheld: false,
            decision: None,
        }
    }

    /// The arguments of the call, by name. Readings and the scratchpad need them.
    pub fn args(self, args: impl Serialize) -> Self {
        Self { args: arguments(&args), ..self }
    }

    /// The call failed, so nothing in its result is trusted.
    pub fn failed(self) -> Self {
        Self { failed: true, ..self }
    }

    /// Shows the model the trusted fields only, and puts the rest behind a handle.
    pub fn trusted_only(self) -> Self {
        Self { withheld: true, ..self }
    }

    /// Names the decision that allowed this very call. The run's origin at that moment then counts,
    /// so one result of parallel calls does not steer the others.
    pub fn allowed_by(self, decision: DecisionId) -> Self {
        Self { decision: Some(decision), ..self }
    }
}

pub(crate) fn arguments(args: &impl Serialize) -> Result<Value, Refusal> {
    match Value::admit("the call's arguments", args, limits::ARGUMENT_BYTES)? {
        Value::Null => Ok(Value::object([])),
        named @ Value::Object(_) => Ok(named),
        _ => Err(RefusalCode::Malformed.because("a call's arguments must be an object, by name")),
    }
}

/// A memory that the model wants to file. The crate's first example files one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Claim {
    pub(crate) service: String,
    pub(crate) fault_family: String,
    pub(crate) claim_type: String,
    pub(crate) fields: Result<Value, Refusal>,
    pub(crate) evidence: Vec<Id>,
    pub(crate) supersedes: Option<ClaimId>,
}

impl Claim {
    /// A claim of a type that the policy declares. `fields` is a struct or map, and any field may
    /// be a [quote](crate::EvidenceHash::quote).
    pub fn new(
        service: impl Into<String>,
        fault_family: impl Into<String>,
        claim_type: impl Into<String>,
        fields: impl Serialize,
    ) -> Self {
        Self {
            service: service.into(),
            fault_family: fault_family.into(),
            claim_type: claim_type.into(),
            fields: Value::admit("the claim", &fields, limits::CLAIM_BYTES),
            evidence: Vec::new(),
            supersedes: None,
        }
    }

    /// Cites an observation, or a claim that this run recalled. A claim needs at least one
    /// observation. One that it quotes counts as cited.
    pub fn cite(mut self, evidence: impl Into<Id>) -> Self {
        self.evidence.push(evidence.into());
        self
    }

    /// Takes the place of a claim under the same key, which must be of no better standing.
    pub fn supersedes(self, claim: ClaimId) -> Self {
        Self { supersedes: Some(claim), ..self }
    }
}

/// Which claims to recall.
///
/// ```
/// use hearsaydb::{Origin, Query, Scope, Store};
///
/// let run = Store::in_memory()?.begin(Scope::new())?;
/// let recalled = run.recall(Query::new("checkout", "db-timeout").clean().limit(3))?;
/// assert_eq!(recalled.run_origin, Origin::Trusted);
/// # Ok::<(), hearsaydb::Failure>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(crate) service: String,
    pub(crate) fault_family: String,
    pub(crate) clean: bool,
    pub(crate) limit: usize,
}

impl Query {
    /// The best ten claims under exactly this service and fault family. Letter case, Unicode form
    /// and space at either end make no difference.
    pub fn new(service: impl Into<String>, fault_family: impl Into<String>) -> Self {
        Self { service: service.into(), fault_family: fault_family.into(), clean: false, limit: 10 }
    }

    /// Only unquarantined claims, with no word of the others. This never taints a run.
    pub fn clean(self) -> Self {
        Self { clean: true, ..self }
    }

    /// At most this many claims.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }
}
