//! Python's arguments as the library's requests.

use std::collections::BTreeMap;
use std::str::FromStr;

use hearsaydb::{DecisionId, Observation, Query, Refusal, RefusalCode, Scope};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString};

use crate::errors::{raise, refuse};
use crate::json::Json;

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

/// Any iterable of `str`, but not one `str`, which would be read letter by letter.
fn texts(name: &str, object: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if object.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(format!("{name} takes a list of str, not one str")));
    }
    object.try_iter()?.map(|item| Ok(item?.extract::<Text>()?.0)).collect()
}

/// A misspelt key is an error, since ignoring it would leave the scope wider than was meant.
pub fn scope(given: &Bound<'_, PyDict>) -> PyResult<Scope> {
    let mut scope = Scope::new();
    for (key, value) in given.extract::<BTreeMap<String, Bound<'_, PyAny>>>()? {
        scope = match key.as_str() {
            "tenant" => scope.tenant(value.extract::<Text>()?.0),
            "user" => scope.user(value.extract::<Text>()?.0),
            "tools" => scope.tools(texts(&key, &value)?),
            "constraints" => texts(&key, &value)?.into_iter().fold(scope, Scope::constraint),
            "fail_on_ungrounded" if value.extract()? => scope.fail_on_ungrounded(),
            "fail_on_ungrounded" => scope,
            "resources" => {
                for entry in value.cast::<PyMapping>()?.items()? {
                    let (name, values): (Text, Bound<'_, PyAny>) = entry.extract()?;
                    scope = scope.resource(name.0, texts("a resource", &values)?);
                }
                scope
            }
            _ => return Err(PyTypeError::new_err(format!("a scope has no {key:?}"))),
        };
    }
    Ok(scope)
}

/// The arguments of `observe`, in order. They are one tuple so that a batch can hold them.
pub type Observing = (Text, Json, Json, bool, bool, Option<Hex<DecisionId>>);

pub fn observation(given: Observing) -> Observation {
    let (source, body, args, failed, trusted_only, allowed_by) = given;
    let mut observation = Observation::new(source.0, body.0).args(args.0);
    if failed {
        observation = observation.failed();
    }
    if trusted_only {
        observation = observation.trusted_only();
    }
    match allowed_by {
        Some(decision) => observation.allowed_by(decision.0),
        None => observation,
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
