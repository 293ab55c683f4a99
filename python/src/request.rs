//! Requests on their way to the library, and its responses on their way back.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use hearsaydb::{Id, Response, Value};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::raise;
use crate::input::{Hex, Text};
use crate::json::{Json, write};
use crate::memory::{self, Memory};

/// A copy of a request's fields, so that a queued call keeps the values that it was given.
#[pyclass(module = "hearsaydb._native", frozen)]
pub struct Request(Mutex<Option<hearsaydb::Request>>);

impl Request {
    fn holding(request: hearsaydb::Request) -> Self {
        Self(Mutex::new(Some(request)))
    }

    /// It is sent once, so that a large result is never held twice.
    pub fn take(&self) -> PyResult<hearsaydb::Request> {
        let request = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        request.ok_or_else(|| PyValueError::new_err("the request has been sent"))
    }
}

#[pymethods]
impl Request {
    #[new]
    fn new(fields: BTreeMap<String, Json>) -> PyResult<Self> {
        let fields = fields.into_iter().map(|(key, value)| (key, value.0));
        Value::Object(fields.collect()).try_into().map(Self::holding).map_err(raise)
    }

    #[staticmethod]
    fn batch(requests: Vec<PyRef<'_, Self>>, request_id: Option<Text>) -> PyResult<Self> {
        let requests = requests.iter().map(|request| request.take());
        let batch = hearsaydb::Request::batch(requests.collect::<PyResult<Vec<_>>>()?);
        Ok(Self::holding(
            request_id.into_iter().fold(batch, |batch, id| batch.with_request_id(id.0)),
        ))
    }
}

/// JSON, but for claims, which stay Rust values.
pub fn reply(py: Python<'_>, response: Response) -> PyResult<Py<PyAny>> {
    match response {
        Response::Claimed(claim) => Memory(claim).into_py_any(py),
        Response::Recalled(mut recalled) => {
            let claims = memory::all(std::mem::take(&mut recalled.claims));
            (claims, write(&recalled)?).into_py_any(py)
        }
        Response::Batch(replies) => {
            let replies = replies.into_iter().map(|each| reply(py, each));
            replies.collect::<PyResult<Vec<_>>>()?.into_py_any(py)
        }
        other => write(&other)?.into_py_any(py),
    }
}

/// The id, if it is one. In a request, any other text might be taken for a name.
#[pyfunction]
pub fn hex_id(id: Hex<Id>) -> String {
    id.0.to_string()
}
