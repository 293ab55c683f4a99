//! The calls of an operator. An id may be given by its first digits, as on the command line.

use hearsaydb::{Id, Target};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::input::{self, Hex, Text};
use crate::json::write;
use crate::memory::{self, Memory};
use crate::policy::Policy;
use crate::store::Store;

#[pyclass(module = "hearsaydb._native", frozen)]
pub struct Operator {
    store: Py<Store>,
    name: String,
}

impl Operator {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(hearsaydb::Operator) -> hearsaydb::Result<T> + Send,
    ) -> PyResult<T> {
        self.store.get().call(py, |store| call(store.operator(&self.name)))
    }

    fn target(&self, py: Python<'_>, id: Option<Text>, source: Option<Text>) -> PyResult<Target> {
        match (id, source) {
            (Some(id), None) => self.call(py, |operator| operator.resolve(&id.0)).map(Target::Id),
            (None, Some(source)) => Ok(Target::Source(source.0)),
            _ => Err(PyTypeError::new_err("give either an id or a source")),
        }
    }
}

#[pymethods]
impl Operator {
    #[new]
    fn new(store: Py<Store>, name: Text) -> Self {
        Self { store, name: name.0 }
    }

    fn lookup(
        &self,
        py: Python<'_>,
        tenant: Text,
        service: Text,
        fault_family: Text,
        view: &str,
        limit: usize,
    ) -> PyResult<Vec<Memory>> {
        let query = input::query(service, fault_family, view, limit)?;
        self.call(py, |operator| operator.lookup(&tenant.0, query)).map(memory::all)
    }

    fn show(&self, py: Python<'_>, id: Text) -> PyResult<String> {
        write(&self.call(py, |operator| operator.show(operator.resolve(&id.0)?))?)
    }

    fn why(&self, py: Python<'_>, id: Text) -> PyResult<String> {
        write(&self.call(py, |operator| operator.why(operator.resolve(&id.0)?))?)
    }

    fn review(&self, py: Python<'_>, limit: usize) -> PyResult<(Vec<Memory>, String)> {
        let review = self.call(py, |operator| operator.review(limit))?;
        Ok((memory::all(review.claims), write(&review.approvals)?))
    }

    fn approve(&self, py: Python<'_>, id: Text, reason: Text) -> PyResult<()> {
        self.call(py, |operator| operator.approve(operator.resolve(&id.0)?, &reason.0).map(drop))
    }

    fn endorse(&self, py: Python<'_>, id: Text, reason: Text) -> PyResult<Memory> {
        self.call(py, |operator| operator.endorse(operator.resolve(&id.0)?, &reason.0)).map(Memory)
    }

    fn impact(&self, py: Python<'_>, id: Option<Text>, source: Option<Text>) -> PyResult<String> {
        let target = self.target(py, id, source)?;
        write(&self.call(py, |operator| operator.impact(target))?)
    }

    fn revoke(
        &self,
        py: Python<'_>,
        id: Option<Text>,
        source: Option<Text>,
        reason: Text,
    ) -> PyResult<String> {
        let target = self.target(py, id, source)?;
        write(&self.call(py, |operator| operator.revoke(target, &reason.0))?)
    }

    fn erase(&self, py: Python<'_>, id: Text, reason: Text) -> PyResult<String> {
        write(&self.call(py, |operator| operator.erase(operator.resolve(&id.0)?, &reason.0))?)
    }

    fn set_policy(&self, py: Python<'_>, policy: &Policy, reason: Text) -> PyResult<()> {
        self.call(py, |operator| operator.set_policy(&policy.0, &reason.0).map(drop))
    }

    fn verify(&self, py: Python<'_>, saved_head: Option<Hex<Id>>) -> PyResult<String> {
        write(&self.call(py, |operator| operator.verify(saved_head.map(|head| head.0)))?)
    }
}
