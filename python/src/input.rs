//! Python's arguments as the library's types.

use std::str::FromStr;

use hearsaydb::{Query, Refusal, RefusalCode};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::errors::{raise, refuse};

/// A `str` that is valid Unicode. A model can write one that is not, so that is a refusal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(pub String);

impl FromPyObject<'_, '_> for Text {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.cast::<PyString>()?.to_str() {
            Ok(text) => Ok(Self(text.to_owned())),
            Err(_) => Err(refuse(RefusalCode::Malformed, "a text holds a lone surrogate")),
        }
    }
}

/// An id of any type, from its hex digits.
pub struct Hex<T>(pub T);

impl<T: FromStr<Err = Refusal>> FromPyObject<'_, '_> for Hex<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        object.extract::<Text>()?.0.parse().map(Self).map_err(raise)
    }
}

pub fn query(service: Text, fault_family: Text, view: &str, limit: usize) -> PyResult<Query> {
    let query = Query::new(service.0, fault_family.0).limit(limit);
    match view {
        "all" => Ok(query),
        "clean" => Ok(query.clean()),
        _ => Err(PyValueError::new_err(format!("the view is \"all\" or \"clean\", not {view:?}"))),
    }
}
