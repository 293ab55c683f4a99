//! The things that every other folder speaks of: ids, origins, scopes, events, values and limits.

pub(crate) mod content;
mod decision;
mod error;
pub(crate) mod event;
mod id;
mod kept;
pub mod limits;
pub(crate) mod memory;
pub(crate) mod note;
mod origin;
mod remedy;
mod scope;
pub(crate) mod shape;
pub(crate) mod state;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod value;
pub(crate) mod words;

pub use decision::{Decision, Reason, ReasonCode, Verdict};
pub use error::{Error, ErrorKind, Failure, Refusal, RefusalCode, Result};
pub use id::{ClaimId, DecisionId, EvidenceHash, Handle, Id, RunId};
pub use kept::Kept;
pub use memory::{Kind, Memory, Quarantine};
pub use origin::Origin;
pub use remedy::{Outcome, Remedy};
pub use scope::{DEFAULT_TENANT, Scope};
pub use value::{Number, Value};
