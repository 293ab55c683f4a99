//! A stored claim. It stays a Rust value, so a recall pays only for the attributes that are read.

use std::time::SystemTime;

use pyo3::prelude::*;

use crate::json;

/// A claim as the store holds it, with the labels that the store computed.
#[pyclass(module = "hearsaydb", frozen, eq)]
#[derive(PartialEq)]
pub struct Memory(pub hearsaydb::Memory);

pub fn all(claims: Vec<hearsaydb::Memory>) -> Vec<Memory> {
    claims.into_iter().map(Memory).collect()
}

#[pymethods]
impl Memory {
    #[getter]
    fn id(&self) -> String {
        self.0.id().to_string()
    }

    #[getter]
    fn tenant(&self) -> &str {
        self.0.tenant()
    }

    #[getter]
    fn service(&self) -> &str {
        self.0.service()
    }

    #[getter]
    fn fault_family(&self) -> &str {
        self.0.fault_family()
    }

    #[getter]
    fn user(&self) -> Option<&str> {
        self.0.user()
    }

    #[getter]
    fn private(&self) -> bool {
        self.0.is_private()
    }

    #[getter]
    fn disputed_with(&self) -> Vec<String> {
        self.0.disputed_with().iter().map(ToString::to_string).collect()
    }

    #[getter]
    fn claim_type(&self) -> &str {
        self.0.claim_type()
    }

    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        json::read(py, self.0.fields_json())
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind().as_str()
    }

    #[getter]
    fn origin(&self) -> &'static str {
        self.0.origin().as_str()
    }

    #[getter]
    fn cited_origin(&self) -> &'static str {
        self.0.cited_origin().as_str()
    }

    #[getter]
    fn quarantined(&self) -> bool {
        self.0.quarantined()
    }

    #[getter]
    fn reasons(&self) -> Vec<&'static str> {
        self.0.reasons().iter().map(|reason| reason.as_str()).collect()
    }

    #[getter]
    fn filed_at(&self) -> SystemTime {
        self.0.filed_at()
    }

    fn __repr__(&self) -> String {
        let flag = if self.quarantined() { " quarantined" } else { "" };
        let (id, kind, origin) = (self.0.id(), self.kind(), self.origin());
        let (claim_type, fields) = (self.claim_type(), self.0.fields_json());
        format!("<Memory {id:.12} {claim_type} {origin} {kind}{flag} {fields}>")
    }
}
