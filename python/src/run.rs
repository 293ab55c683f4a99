//! The calls of one run.

use hearsaydb::{Claim, ClaimId, EvidenceHash, Handle, Id, RunId};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;

use crate::input::{self, Hex, Observing, Text};
use crate::json::{Json, write};
use crate::memory::{self, Memory};
use crate::policy::Policy;
use crate::store::Store;

#[pyclass(module = "hearsaydb._native", frozen)]
pub struct Run {
    store: Py<Store>,
    id: RunId,
}

impl Run {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(hearsaydb::Run) -> hearsaydb::Result<T> + Send,
    ) -> PyResult<T> {
        self.store.get().call(py, |store| call(store.resume(self.id)?))
    }

    fn answer<T: Send + Serialize>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(hearsaydb::Run) -> hearsaydb::Result<T> + Send,
    ) -> PyResult<String> {
        write(&self.call(py, call)?)
    }
}

#[pymethods]
impl Run {
    #[new]
    fn new(store: Py<Store>, id: Hex<RunId>) -> Self {
        Self { store, id: id.0 }
    }

    fn origin(&self, py: Python<'_>) -> PyResult<&'static str> {
        Ok(self.call(py, |run| run.origin())?.as_str())
    }

    fn policy(&self, py: Python<'_>) -> PyResult<Policy> {
        self.call(py, |run| run.policy()).map(Policy)
    }

    fn observe(&self, py: Python<'_>, observing: Observing) -> PyResult<String> {
        self.answer(py, |run| run.observe(input::observation(observing)))
    }

    fn reveal(&self, py: Python<'_>, handle: Hex<Handle>) -> PyResult<String> {
        self.answer(py, |run| run.reveal(handle.0))
    }

    fn claim(
        &self,
        py: Python<'_>,
        content: (Text, Text, Text, Json),
        evidence: Vec<Hex<Id>>,
        supersedes: Option<Hex<ClaimId>>,
    ) -> PyResult<Memory> {
        let (service, fault_family, claim_type, fields) = content;
        let claim = Claim::new(service.0, fault_family.0, claim_type.0, fields.0);
        let claim = evidence.into_iter().map(|id| id.0).fold(claim, Claim::cite);
        let claim = supersedes.into_iter().map(|id| id.0).fold(claim, Claim::supersedes);
        self.call(py, |run| run.claim(claim)).map(Memory)
    }

    fn recall(
        &self,
        py: Python<'_>,
        service: Text,
        fault_family: Text,
        view: &str,
        limit: usize,
    ) -> PyResult<(Vec<Memory>, String, &'static str)> {
        let query = input::query(service, fault_family, view, limit)?;
        let recalled = self.call(py, |run| run.recall(query))?;
        Ok((memory::all(recalled.claims), recalled.text, recalled.run_origin.as_str()))
    }

    fn authorize(&self, py: Python<'_>, action: Text, args: Json) -> PyResult<String> {
        self.answer(py, |run| run.authorize(&action.0, args.0))
    }

    fn ground(&self, py: Python<'_>, reply: Text) -> PyResult<String> {
        self.answer(py, |run| run.ground(&reply.0))
    }

    fn scratchpad(&self, py: Python<'_>) -> PyResult<String> {
        self.answer(py, |run| run.scratchpad())
    }

    fn compact(&self, py: Python<'_>, summary: Text) -> PyResult<String> {
        self.answer(py, |run| run.compact(&summary.0))
    }

    fn child(&self, py: Python<'_>, scope: &Bound<'_, PyDict>) -> PyResult<String> {
        let scope = input::scope(scope)?;
        self.call(py, |run| Ok(run.child(scope)?.id().to_string()))
    }

    fn verifier(
        &self,
        py: Python<'_>,
        scope: &Bound<'_, PyDict>,
        evidence: Vec<Hex<EvidenceHash>>,
    ) -> PyResult<String> {
        let scope = input::scope(scope)?;
        let evidence: Vec<_> = evidence.into_iter().map(|id| id.0).collect();
        let made = self.call(py, |run| run.verifier(scope, &evidence))?;
        write(&(made.run.id(), made.text))
    }

    fn conclude(&self, py: Python<'_>, conclusion: Text) -> PyResult<String> {
        self.call(py, |run| Ok(run.conclude(&conclusion.0)?.to_string()))
    }

    fn restart(&self, py: Python<'_>) -> PyResult<String> {
        let made = self.call(py, |run| run.restart())?;
        write(&(made.run.id(), made.text, made.refetch, made.steered))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |run| run.close())
    }
}
