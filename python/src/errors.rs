//! The library's failures as the package's exceptions.

use hearsaydb::{Failure, RefusalCode};
use pyo3::{PyErr, import_exception};

import_exception!(hearsaydb, Refused);
import_exception!(hearsaydb, StoreError);

pub fn raise(failure: impl Into<Failure>) -> PyErr {
    let failure = failure.into();
    let arguments = (failure.code(), failure.to_string());
    match failure {
        Failure::Refused(_) => Refused::new_err(arguments),
        _ => StoreError::new_err(arguments),
    }
}

pub fn refuse(code: RefusalCode, message: impl Into<String>) -> PyErr {
    Refused::new_err((code.as_str(), message.into()))
}

pub fn closed() -> PyErr {
    StoreError::new_err(("closed", "the store has been closed"))
}
