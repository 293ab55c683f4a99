//! Requests and responses.

mod findings;
mod replies;
pub(crate) mod requests;

pub use findings::{Finding, FindingKind, Ungrounded, ValueKind};
pub use replies::{
    Call, Compacted, Grounding, Observed, Recalled, Revealed, Scratchpad, ScratchpadEntry,
};
pub use requests::{Claim, Observation, Query};
