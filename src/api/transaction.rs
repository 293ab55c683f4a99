//! Several calls with one commit.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use crate::engine::{Engine, Executor};
use crate::model::{
    ClaimId, Decision, Error, EvidenceHash, Failure, Handle, Memory, RefusalCode, Result, RunId,
    Scope,
};
use crate::protocol::{
    Claim, Grounding, Observation, Observed, Query, Recalled, Revealed, requests,
};

/// The calls of [`Run`](crate::Run), inside [`Store::transaction`](crate::Store::transaction).
/// A refused call changes nothing, and the transaction may go on.
pub struct Transaction<'s, 't> {
    executor: &'s mut Executor<'t>,
    committed: Arc<AtomicBool>,
    /// A call that met an error may be half done, so the transaction must not commit.
    broken: Option<Error>,
}

/// An answer that is held back until its transaction has committed. Otherwise a model could be
/// shown text, or an action be run, of which a crash would leave no record.
pub struct Pending<T> {
    answer: T,
    committed: Arc<AtomicBool>,
}

impl<T> Pending<T> {
    /// The answer. It is refused before the commit, and for good if there was none.
    pub fn committed(self) -> Result<T> {
        if !self.committed.load(Ordering::Acquire) {
            return RefusalCode::NotCommitted
                .refuse("the transaction of this answer has not committed");
        }
        Ok(self.answer)
    }
}

impl Pending<Observed> {
    /// The evidence hash, for a claim in the same transaction.
    pub fn id(&self) -> EvidenceHash {
        self.answer.id
    }
}

impl Pending<Memory> {
    /// The claim's id, for another claim in the same transaction to supersede.
    pub fn id(&self) -> ClaimId {
        self.answer.id
    }
}

impl Transaction<'_, '_> {
    pub(crate) fn run<T, E: From<Failure>>(
        engine: &Engine,
        work: impl FnOnce(&mut Transaction<'_, '_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let committed = Arc::new(AtomicBool::new(false));
        let value = engine.write_alone(|executor| {
            let mut transaction =
                Transaction { executor, committed: Arc::clone(&committed), broken: None };
            let value = work(&mut transaction)?;
            transaction.broken.map_or(Ok(value), |error| Err(E::from(error.into())))
        })?;
        committed.store(true, Ordering::Release);
        Ok(value)
    }

    /// As [`Store::begin`](crate::Store::begin). After the commit, [`resume`](crate::Store::resume) the id.
    pub fn begin(&mut self, scope: Scope) -> Result<RunId> {
        self.call(|executor| executor.begin(scope))
    }

    /// As [`Run::observe`](crate::Run::observe).
    pub fn observe(&mut self, run: RunId, observation: Observation) -> Result<Pending<Observed>> {
        self.hold(|executor| executor.observe(run, observation))
    }

    /// As [`Run::reveal`](crate::Run::reveal).
    pub fn reveal(&mut self, run: RunId, handle: Handle) -> Result<Pending<Revealed>> {
        self.hold(|executor| executor.reveal(run, handle))
    }

    /// As [`Run::claim`](crate::Run::claim).
    pub fn claim(&mut self, run: RunId, claim: Claim) -> Result<Pending<Memory>> {
        self.hold(|executor| executor.claim(run, claim))
    }

    /// As [`Run::recall`](crate::Run::recall).
    pub fn recall(&mut self, run: RunId, query: Query) -> Result<Pending<Recalled>> {
        self.hold(|executor| executor.recall(run, &query))
    }

    /// As [`Run::authorize`](crate::Run::authorize).
    pub fn authorize(
        &mut self,
        run: RunId,
        action: &str,
        args: impl Serialize,
    ) -> Result<Pending<Decision>> {
        let args = requests::arguments(&args)?;
        self.hold(|executor| executor.authorize(run, action, args))
    }

    /// As [`Run::ground`](crate::Run::ground).
    pub fn ground(&mut self, run: RunId, reply: &str) -> Result<Pending<Grounding>> {
        self.hold(|executor| executor.ground(run, reply))
    }

    /// As [`Run::close`](crate::Run::close).
    pub fn close(&mut self, run: RunId) -> Result<()> {
        self.call(|executor| executor.close(run))
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut Executor<'_>) -> Result<T>) -> Result<T> {
        if let Some(error) = &self.broken {
            return Err(error.clone().into());
        }
        let result = call(self.executor);
        if let Err(Failure::Error(error)) = &result {
            self.broken = Some(error.clone());
        }
        result
    }

    fn hold<T>(&mut self, call: impl FnOnce(&mut Executor<'_>) -> Result<T>) -> Result<Pending<T>> {
        Ok(Pending { answer: self.call(call)?, committed: Arc::clone(&self.committed) })
    }
}

impl fmt::Debug for Transaction<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").finish_non_exhaustive()
    }
}

/// Prints nothing of the answer.
impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
