//! Python's arguments as the library's types.

use std::str::FromStr;

use hearsaydb::{ClaimFilter, Query, Refusal, RefusalCode, Treatment};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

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

/// A tenant, a service, a fault family, an action and its arguments.
pub type Call = (Text, Text, Text, Text, Json);

pub fn treatment((tenant, service, fault_family, action, args): Call) -> Treatment {
    Treatment::new(service.0, fault_family.0, action.0, args.0).tenant(tenant.0)
}

/// A tenant, a service, a fault family, a claim type and a reason for quarantine.
pub type Filter = [Option<Text>; 5];

pub fn filter(given: Filter, limit: usize) -> PyResult<ClaimFilter> {
    let [tenant, service, fault_family, claim_type, reason] = given.map(|text| text.map(|t| t.0));
    let reason = reason.map(|word| serde_json::from_value(word.into())).transpose();
    let reason = reason.map_err(|why| PyValueError::new_err(format!("quarantined_as: {why}")))?;
    let mut filter = ClaimFilter::latest(limit);
    filter = tenant.iter().fold(filter, |filter, tenant| filter.tenant(tenant));
    filter = service.into_iter().fold(filter, ClaimFilter::service);
    filter = fault_family.into_iter().fold(filter, ClaimFilter::fault_family);
    filter = claim_type.into_iter().fold(filter, ClaimFilter::of_type);
    Ok(reason.into_iter().fold(filter, ClaimFilter::quarantined_as))
}

pub fn query(service: Text, fault_family: Text, view: &str, limit: usize) -> PyResult<Query> {
    let query = Query::new(service.0, fault_family.0).limit(limit);
    match view {
        "all" => Ok(query),
        "clean" => Ok(query.clean()),
        _ => Err(PyValueError::new_err(format!("the view is \"all\" or \"clean\", not {view:?}"))),
    }
}
