//! The operator's policy.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::errors::raise;
use crate::input::Text;
use crate::json;

/// A checked policy, from its TOML text. A mistake is refused with its line.
#[pyclass(module = "hearsaydb", frozen)]
pub struct Policy(pub hearsaydb::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(text: Text) -> PyResult<Self> {
        text.0.parse().map(Self).map_err(raise)
    }

    /// Reads and checks a policy file.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| hearsaydb::Policy::load(path)).map(Self).map_err(raise)
    }

    /// The built-in incident policy.
    #[staticmethod]
    fn default() -> Self {
        Self(hearsaydb::Policy::default())
    }

    #[getter]
    fn text(&self) -> &str {
        self.0.text()
    }

    #[getter]
    fn sources(&self) -> Vec<&str> {
        self.0.sources().collect()
    }

    #[getter]
    fn actions(&self) -> Vec<&str> {
        self.0.actions().collect()
    }

    /// A JSON Schema of each claim type's fields, by the type's name.
    #[getter]
    fn claim_schemas<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let schemas = self.0.claim_types().map(|name| (name, self.0.claim_schema(name)));
        json::read(py, &json::write(&schemas.collect::<std::collections::BTreeMap<_, _>>())?)
    }

    fn __repr__(&self) -> String {
        format!("<Policy {:.12}>", self.0.hash())
    }
}
