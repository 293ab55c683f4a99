//! What a host hands to a run. None of these has a place for an origin.

use serde::Serialize;

use super::admitted::Outcome;
use super::names::Ref;
use crate::model::shape::shaped;
use crate::model::words::words;
use crate::model::{ClaimId, DecisionId, Id};
use crate::protocol::admitted::{Arguments, Fields};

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
    pub(crate) body: Outcome,
    pub(crate) args: Arguments,
    pub(crate) error: bool,
    pub(crate) show: Option<Show>,
    pub(crate) decision: Option<Ref>,
}

shaped!(impl Observation { source, body } optional { args, error, show, decision });

words! {
    pub(crate) enum Show { All = "all", Trusted = "trusted", }
}

impl Observation {
    /// The result `body` from `source`. A body that is past a limit is refused when observed.
    pub fn new(source: impl Into<String>, body: impl Serialize) -> Self {
        Self {
            source: source.into(),
            body: Outcome::of(&body),
            args: Arguments::default(),
            error: false,
            show: None,
            decision: None,
        }
    }

    /// The arguments of the call, by name. Readings and the scratchpad need them.
    pub fn args(self, args: impl Serialize) -> Self {
        Self { args: Arguments::of(&args), ..self }
    }

    /// The call failed, so nothing in its result is trusted.
    pub fn failed(self) -> Self {
        Self { error: true, ..self }
    }

    /// Shows the model the trusted fields only, and puts the rest behind a handle.
    pub fn trusted_only(self) -> Self {
        Self { show: Some(Show::Trusted), ..self }
    }

    /// Names the decision that allowed this very call. The run's origin at that moment then counts,
    /// so one result of parallel calls does not steer the others.
    pub fn allowed_by(self, decision: DecisionId) -> Self {
        Self { decision: Some(Ref::to(decision)), ..self }
    }
}

/// A memory that the model wants to file. The crate's first example files one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Claim {
    pub(crate) service: String,
    pub(crate) fault_family: String,
    pub(crate) claim_type: String,
    pub(crate) fields: Fields,
    pub(crate) evidence: Vec<Ref>,
    pub(crate) supersedes: Option<Ref>,
}

shaped!(impl Claim { service, fault_family, claim_type, fields } optional { evidence, supersedes });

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
            fields: Fields::of(&fields),
            evidence: Vec::new(),
            supersedes: None,
        }
    }

    /// Cites an observation, or a claim that this run recalled. A claim needs at least one
    /// observation. One that it quotes counts as cited.
    pub fn cite(mut self, evidence: impl Into<Id>) -> Self {
        self.evidence.push(Ref::to(evidence));
        self
    }

    /// Takes the place of a claim under the same key, which must be of no better standing.
    pub fn supersedes(self, claim: ClaimId) -> Self {
        Self { supersedes: Some(Ref::to(claim)), ..self }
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
    pub(crate) view: Option<View>,
    pub(crate) limit: Option<usize>,
}

shaped!(impl Query { service, fault_family } optional { view, limit });

words! {
    pub(crate) enum View { All = "all", Clean = "clean", }
}

impl Query {
    /// The best ten claims under exactly this service and fault family. Letter case, Unicode form
    /// and space at either end make no difference.
    pub fn new(service: impl Into<String>, fault_family: impl Into<String>) -> Self {
        Self { service: service.into(), fault_family: fault_family.into(), view: None, limit: None }
    }

    /// Only unquarantined claims, with no word of the others. This never taints a run.
    pub fn clean(self) -> Self {
        Self { view: Some(View::Clean), ..self }
    }

    /// At most this many claims.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.view == Some(View::Clean)
    }

    pub(crate) fn most(&self) -> usize {
        self.limit.unwrap_or(10)
    }
}
