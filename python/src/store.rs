//! The one owner of an open file. Runs and operators borrow it for each call, so closing it
//! releases the file whatever Python objects are still alive.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hearsaydb::RunId;
use pyo3::prelude::*;

use crate::errors::{closed, raise};
use crate::input::Hex;
use crate::policy::Policy;
use crate::request::{Request, reply};

#[pyclass(module = "hearsaydb._native", frozen)]
pub struct Store(Mutex<Option<hearsaydb::Store>>);

impl Store {
    /// Makes a call to the library with the GIL released.
    pub fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(hearsaydb::Store) -> hearsaydb::Result<T> + Send,
    ) -> PyResult<T> {
        let store = self.slot(py).clone().ok_or_else(closed)?;
        py.detach(|| call(store)).map_err(raise)
    }

    /// Locked only under the GIL, which `os.fork` holds too, so no child inherits it locked.
    fn slot(&self, _gil: Python<'_>) -> MutexGuard<'_, Option<hearsaydb::Store>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(
        py: Python<'_>,
        path: Option<PathBuf>,
        policies: Vec<PyRef<'_, Policy>>,
        create: bool,
        cache_size: Option<usize>,
    ) -> PyResult<Self> {
        let mut options = hearsaydb::Store::options();
        for policy in policies {
            options = options.also_accept(policy.0.clone());
        }
        if let Some(bytes) = cache_size {
            options = options.cache_size(bytes);
        }
        let store = py.detach(|| match path {
            None => options.in_memory(),
            Some(path) if create => options.open_or_create(path),
            Some(path) => options.open(path),
        });
        Ok(Self(Mutex::new(Some(store.map_err(raise)?))))
    }

    fn execute(&self, py: Python<'_>, request: &Request) -> PyResult<Py<PyAny>> {
        reply(py, self.call(py, |store| store.execute(request.0.clone()))?)
    }

    /// It is refused unless the run is open.
    fn origin_of(&self, py: Python<'_>, run: Hex<RunId>) -> PyResult<&'static str> {
        Ok(self.call(py, |store| store.resume(run.0)?.origin())?.as_str())
    }

    fn policy_of(&self, py: Python<'_>, run: Hex<RunId>) -> PyResult<Policy> {
        self.call(py, |store| store.resume(run.0)?.policy()).map(Policy)
    }

    fn policy(&self, py: Python<'_>) -> PyResult<Policy> {
        self.call(py, |store| store.policy()).map(Policy)
    }

    fn close(&self, py: Python<'_>) {
        let store = self.slot(py).take();
        py.detach(|| drop(store));
    }
}
