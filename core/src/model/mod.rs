//! The things that every other folder speaks of: ids, origins, scopes, events, values and limits.

pub mod chain;
pub mod codec;
pub mod content;
mod decision;
pub mod delivery;
mod error;
pub mod event;
mod id;
mod kept;
pub mod limits;
pub(crate) mod memo;
pub mod memory;
pub mod note;
mod origin;
mod remedy;
mod scope;
pub mod shape;
pub mod state;
pub mod text;
pub mod time;
pub mod value;
pub mod words;

pub use decision::{Decision, NextKind, NextStep, Reason, ReasonCode, Verdict};
pub use error::{Error, ErrorKind, Failure, Refusal, RefusalCode, Result};
pub use id::{ClaimId, DecisionId, EvidenceHash, Handle, Id, RunId};
pub use kept::Kept;
pub use memory::{Kind, Memory, Quarantine};
pub use origin::Origin;
pub use remedy::{DeclinedCall, Outcome, Remedy};
pub use scope::{DEFAULT_TENANT, Scope};
pub use value::{Number, Value};
