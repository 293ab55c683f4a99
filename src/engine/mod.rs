//! Each call of a run, inside a write transaction.
//!
//! A call checks all that can refuse it, and only then appends its one event. So a refusal has
//! written nothing, and calls of several threads can share a transaction.

mod act;
mod audit;
mod cache;
mod claim;
mod commit;
mod context;
pub(crate) mod inputs;
mod long_runs;
mod observe;
mod recall;
mod runs;
pub(crate) mod seen;

use std::rc::Rc;

use crate::ledger::{Ledger, RunRow};
use crate::model::event::{Act, Body, Event, Header, Position};
use crate::model::time::{Clock, Millis};
use crate::model::{ErrorKind, Id, Origin, RefusalCode, Result, RunId, Value, limits};
use crate::policy::Policy;

pub(crate) use audit::Replay;
pub(crate) use cache::Cache;
pub(crate) use commit::{Engine, refuse_nested};
pub(crate) use recall::look_up;

pub(crate) struct Session<'t> {
    pub ledger: Ledger<'t>,
    pub cache: &'t mut Cache,
    pub clock: &'t Clock,
}

impl Session<'_> {
    pub(crate) fn now(&self) -> Millis {
        self.clock.now()
    }

    pub(crate) fn open_run(&mut self, id: RunId) -> Result<RunRow> {
        let records = self.ledger.records();
        let position = match self.cache.position_of(id.0) {
            Some(position) => Some(position),
            None => records.find(id.0)?.map(|event| event.position),
        };
        require_open(id, position.map(|position| records.try_run(position)).transpose()?.flatten())
    }

    pub(crate) fn policy_of(&mut self, run: &RunRow) -> Result<Policy> {
        Ok(self.cache.policy(self.ledger.records(), run.policy)?)
    }

    pub(crate) fn set_policy(&mut self, policy: &Policy, signature: Value) -> Result<Id> {
        let act = Act::Policy { hash: Id(policy.rules().hash) };
        Ok(self.append_alone(act, signature.with("text", policy.text().into()))?.id)
    }

    /// Adds an event to a run, and brings `run` up to date.
    pub(crate) fn append(
        &mut self,
        run: &mut RunRow,
        origin: Origin,
        act: Act,
        content: Value,
    ) -> Result<Rc<Event>> {
        let event = self.next_event(Some(run.position), Some(run.last), origin, act, content)?;
        self.ledger.apply(&event, Some(run))?;
        self.cache.follow(self.ledger.records(), run, &event)?;
        Ok(event)
    }

    /// Adds an operator's event that belongs to no run.
    pub(crate) fn append_alone(&mut self, act: Act, content: Value) -> Result<Rc<Event>> {
        let event = self.next_event(None, None, Origin::Trusted, act, content)?;
        self.ledger.apply(&event, None)?;
        Ok(event)
    }

    fn next_event(
        &self,
        run: Option<Position>,
        previous: Option<Position>,
        origin: Origin,
        act: Act,
        content: Value,
    ) -> Result<Rc<Event>> {
        let body = if content.is_null() { Body::Empty } else { salted(&content)? };
        let header = Header { time: self.now(), run, previous, origin, act };
        Ok(Rc::new(Event::after(self.ledger.head(), header, body)?.knowing(content)))
    }
}

fn salted(content: &Value) -> Result<Body> {
    let json = content.to_json();
    limits::check("the record, once escaped,", json.len(), limits::CONTENT_BYTES, "bytes")?;
    let mut salt = [0; 16];
    getrandom::fill(&mut salt)
        .map_err(|cause| ErrorKind::Io.because(format!("cannot get random bytes: {cause}")))?;
    Ok(Body::Kept { salt: u128::from_be_bytes(salt), json })
}

pub(crate) fn require_open(id: RunId, run: Option<RunRow>) -> Result<RunRow> {
    match run {
        Some(run) if run.open => Ok(run),
        Some(_) => {
            RefusalCode::RunClosed.refuse(format!("the run {id:.12} is closed; begin another"))
        }
        None => RefusalCode::UnknownRun.refuse(format!("this store has no run {id:.12}")),
    }
}

/// A reply, summary, conclusion or reason, as content.
pub(crate) fn text_value(what: &str, text: &str) -> Result<Value> {
    limits::check(what, text.len(), limits::TEXT_BYTES, "bytes")?;
    Ok(text.into())
}
