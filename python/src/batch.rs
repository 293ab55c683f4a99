//! A transaction, as calls that are queued and then made together.
//!
//! Holding the write lock across a `with` block would let an `await`, a slow tool or a forgotten
//! exit stall every process. So a claim names an observation of the same batch by its number.

use std::mem;

use hearsaydb::{Claim, ClaimId, EvidenceHash, Failure, Id, Pending, RunId, Value};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::input::{self, Hex, Observing, Text};
use crate::json::{Json, write};
use crate::memory::{self, Memory};
use crate::store::Store;

#[pyclass(module = "hearsaydb._native")]
#[derive(Default)]
pub struct Batch {
    steps: Vec<(RunId, Step)>,
    observations: usize,
    claims: usize,
}

enum Step {
    Observe(Observing),
    Claim(Draft),
}

struct Draft {
    content: (Text, Text, Text, Json),
    evidence: Vec<Hex<Id>>,
    supersedes: Option<Hex<ClaimId>>,
    /// Observations of this batch that it cites.
    cites: Vec<usize>,
    /// Each field that quotes an observation of this batch, with that observation and the path.
    quotes: Vec<(Text, usize, Text)>,
}

impl Draft {
    fn claim(self, observed: impl Fn(usize) -> EvidenceHash) -> Claim {
        let (service, fault_family, claim_type, Json(mut fields)) = self.content;
        if let Value::Object(fields) = &mut fields {
            for (field, number, path) in self.quotes {
                fields.insert(field.0, observed(number).quote(&path.0));
            }
        }
        let claim = Claim::new(service.0, fault_family.0, claim_type.0, fields);
        let claim = self.evidence.into_iter().map(|id| id.0).fold(claim, Claim::cite);
        let claim = self.cites.into_iter().map(observed).fold(claim, Claim::cite);
        self.supersedes.into_iter().map(|id| id.0).fold(claim, Claim::supersedes)
    }
}

#[pymethods]
impl Batch {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Gives the observation's number among those of this batch.
    fn observe(&mut self, run: Hex<RunId>, observing: Observing) -> usize {
        self.steps.push((run.0, Step::Observe(observing)));
        self.observations += 1;
        self.observations - 1
    }

    /// Gives the claim's number among those of this batch.
    fn claim(
        &mut self,
        run: Hex<RunId>,
        content: (Text, Text, Text, Json),
        evidence: Vec<Hex<Id>>,
        supersedes: Option<Hex<ClaimId>>,
        cites: Vec<usize>,
        quotes: Vec<(Text, usize, Text)>,
    ) -> PyResult<usize> {
        let mut named = cites.iter().chain(quotes.iter().map(|(_, number, _)| number));
        if named.any(|number| *number >= self.observations) {
            return Err(PyValueError::new_err("that observation is not of this transaction"));
        }
        let draft = Draft { content, evidence, supersedes, cites, quotes };
        self.steps.push((run.0, Step::Claim(draft)));
        self.claims += 1;
        Ok(self.claims - 1)
    }

    fn commit(&mut self, py: Python<'_>, store: &Store) -> PyResult<(String, Vec<Memory>)> {
        let steps = mem::take(self).steps;
        let (observed, filed) = store.call(py, |store| {
            let (mut observed, mut filed) = (Vec::new(), Vec::new());
            store.transaction(|tx| {
                for (run, step) in steps {
                    match step {
                        Step::Observe(given) => {
                            observed.push(tx.observe(run, input::observation(given))?);
                        }
                        Step::Claim(draft) => {
                            filed.push(tx.claim(run, draft.claim(|n| observed[n].id()))?);
                        }
                    }
                }
                Ok::<_, Failure>(())
            })?;
            Ok((committed(observed)?, committed(filed)?))
        })?;
        Ok((write(&observed)?, memory::all(filed)))
    }
}

fn committed<T>(answers: Vec<Pending<T>>) -> hearsaydb::Result<Vec<T>> {
    answers.into_iter().map(Pending::committed).collect()
}
