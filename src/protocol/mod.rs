//! Requests and responses.

mod replies;
pub(crate) mod requests;

pub use replies::{
    Call, Compacted, Grounding, Observed, Recalled, Revealed, Scratchpad, ScratchpadEntry,
};
pub use requests::{Claim, Observation, Query};
