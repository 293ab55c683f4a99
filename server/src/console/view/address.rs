//! Addresses within the console. Stored text can only be the encoded value of a parameter.

use std::fmt;

use axum::response::{IntoResponse, Redirect, Response};
use hearsaydb::{FiledKey, Id};

#[derive(Clone)]
pub struct Address(String);

impl Address {
    pub fn new(path: &str) -> Self {
        Self(path.into())
    }

    /// With enough of the id to be unique, and short enough to paste.
    pub fn of(page: &str, id: impl Into<Id>) -> Self {
        Self(format!("{page}/{:.16}", id.into()))
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        let joint = if self.0.contains('?') { '&' } else { '?' };
        let value =
            String::from_iter(form_urlencoded::byte_serialize(value.to_string().as_bytes()));
        Self(format!("{}{joint}{name}={value}", self.0))
    }

    pub fn with_id(self, name: &str, id: impl Into<Id>) -> Self {
        self.with(name, format!("{:.16}", id.into()))
    }

    pub fn with_key(self, key: &FiledKey) -> Self {
        self.with("tenant", &key.tenant)
            .with("service", &key.service)
            .with("fault_family", &key.fault_family)
    }

    pub fn redirect(&self) -> Response {
        Redirect::to(&self.0).into_response()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
