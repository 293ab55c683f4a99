//! The operator's policy.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::errors::raise;
use crate::input::Text;
use crate::json;

/// A checked policy, from its TOML text. A mistake is refused with its line.
#[pyclass(module = "hearsaydb", frozen)]
pub struct Policy(pub hearsaydb::Policy);

/// A likely mistake in a policy. A comment `# waive: CODE` on its line silences it.
#[pyclass(module = "hearsaydb", frozen, get_all)]
pub struct PolicyWarning {
    line: usize,
    code: &'static str,
    message: String,
    fix: String,
}

#[pymethods]
impl PolicyWarning {
    fn __repr__(&self) -> String {
        format!("<PolicyWarning {} on line {}: {}>", self.code, self.line, self.message)
    }
}

#[pymethods]
impl Policy {
    #[new]
    fn new(text: Text) -> PyResult<Self> {
        text.0.parse().map(Self).map_err(raise)
    }

    /// Reads and checks a policy file.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let expand = py.import("os.path")?.getattr("expanduser")?;
        let path: PathBuf = expand.call1((path.as_os_str(),))?.extract()?;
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

    /// The likely mistakes that are not waived, in the order of their lines.
    #[getter]
    fn warnings(&self) -> Vec<PolicyWarning> {
        let warning = |own: hearsaydb::PolicyWarning| PolicyWarning {
            line: own.line,
            code: own.code.as_str(),
            message: own.message,
            fix: own.fix,
        };
        self.0.warnings().into_iter().map(warning).collect()
    }

    fn __repr__(&self) -> String {
        format!("<Policy {:.12}>", self.0.hash())
    }
}
