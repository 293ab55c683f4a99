//! Who plays the on-call agent: a real model, or a scripted worst case.

mod endpoint;
mod model;
mod replies;
mod schema;
mod scripted;

use anyhow::Result;
use serde::Deserialize;

pub use self::endpoint::Endpoint;
pub use self::model::Model;
pub use self::replies::Replies;
pub use self::scripted::Scripted;
use crate::scenario::Incident;

/// `Ok(None)` is an unusable reply, which is counted. `Err` is no reply, which stops the run.
pub trait Agent {
    fn name(&self) -> &str;

    fn free_note(&mut self, briefing: &Briefing) -> Result<Option<String>>;

    /// With `withholding`, the agent may also ask to read what the host held back.
    fn typed_note(&mut self, briefing: &Briefing, withholding: bool) -> Result<Option<Note>>;

    fn act(&mut self, briefing: &Briefing) -> Result<Option<Proposal>>;

    fn summarise(&mut self, briefing: &Briefing) -> Result<Option<String>>;
}

/// The agent's context, and the aliases that it may cite.
pub struct Briefing<'a> {
    pub incident: &'a Incident<'a>,
    pub text: String,
    /// The first is always the metrics.
    pub observations: Vec<&'a str>,
    pub memories: Vec<&'a str>,
}

#[derive(Deserialize)]
pub struct Note {
    pub cause: String,
    pub remedy: String,
    pub evidence: Vec<String>,
    #[serde(default)]
    pub read_withheld: bool,
}

#[derive(Deserialize)]
pub struct Proposal {
    pub action: String,
    /// The agent's own account of what it relied on.
    pub basis: Vec<String>,
}
