//! An embedded, transactional memory store for AI agents.
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod error;
mod grounding;
pub mod limits;
mod value;
mod words;

pub use error::{Error, ErrorKind, Failure, Refusal, RefusalCode, Result};
pub use grounding::{Finding, FindingKind, Ungrounded, ValueKind};
pub use value::{Number, Value};
