//! JSON values whose numbers are exact.
//!
//! `serde_json::Value` rounds large integers and decimals unless its `arbitrary_precision` feature
//! is on, and that feature changes how every other crate in the host's build reads numbers.

mod number;
mod parse;
mod path;
mod room;
mod serialize;
mod write;
mod yaml;

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::de::DeserializeOwned;

use crate::model::text::without_bom;
use crate::model::{Refusal, RefusalCode, limits};

pub use number::Number;
pub(crate) use number::Scientific;
pub use path::{Path, Step};
pub use room::Room;
pub use write::{quoted, write_string};

/// A JSON value that keeps every number exactly as it was written.
///
/// It prints as compact JSON on one line, with sorted keys and with control characters escaped.
///
/// ```
/// use hearsaydb::Value;
///
/// let order: Value = r#"{"total": 0.10, "id": 123456789012345678901234567890}"#.parse()?;
/// assert_eq!(order.to_string(), r#"{"id":123456789012345678901234567890,"total":0.10}"#);
/// assert_eq!(order["total"].to::<f64>()?, 0.1);
/// # Ok::<(), hearsaydb::Refusal>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(String),
    /// A list.
    Array(Vec<Value>),
    /// An object.
    Object(BTreeMap<String, Value>),
}

/// A notation in which a tool may return its result inside a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
    Python,
}

impl Value {
    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The items, if this is a list.
    pub fn as_array(&self) -> Option<&[Value]> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    /// The entries, if this is an object.
    pub fn as_object(&self) -> Option<&BTreeMap<String, Value>> {
        match self {
            Self::Object(entries) => Some(entries),
            _ => None,
        }
    }

    /// Whether this is `null`, which is also what indexing gives for a missing key.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Reads the value as a type of your own.
    pub fn to<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        deserialize(&self.to_json())
    }

    pub(crate) fn read_within(
        text: &str,
        format: Format,
        room: &mut Room,
    ) -> Result<Self, Refusal> {
        let text = without_bom(text);
        match format {
            Format::Json | Format::Python => parse::result(text, format == Format::Python, room),
            Format::Yaml => yaml::parse(text, room),
        }
    }
}

#[doc(hidden)]
impl Value {
    pub fn read(text: &str, format: Format) -> Result<Self, Refusal> {
        Self::read_within(text, format, &mut { Room::WHOLE })
    }

    pub fn read_stored(text: &str) -> Result<Self, Refusal> {
        parse::stored(text)
    }

    /// Each JSON document in a log, with the line on which it starts.
    pub fn read_log(text: &str) -> Result<Vec<(usize, Self)>, Refusal> {
        limits::check("the JSON text", text.len(), limits::DOCUMENT_BYTES, "bytes")?;
        parse::log(without_bom(text))
    }

    /// Sets a key of an object.
    pub fn with(mut self, key: &str, value: Value) -> Self {
        if let Self::Object(entries) = &mut self {
            entries.insert(key.to_owned(), value);
        }
        self
    }

    /// The text of a string, or the spelling of a number or boolean.
    pub fn scalar_text(&self) -> Option<&str> {
        match self {
            Self::Bool(true) => Some("true"),
            Self::Bool(false) => Some("false"),
            Self::Number(number) => Some(number.as_str()),
            other => other.as_str(),
        }
    }

    /// Whether this is `null`, `[]` or `{}`.
    pub fn is_void(&self) -> bool {
        self.scalar_text().is_none() && self.items().is_empty() && self.entries().next().is_none()
    }

    pub fn object<const N: usize>(entries: [(&str, Value); N]) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// The items of a list, and none for any other value.
    pub fn items(&self) -> &[Value] {
        self.as_array().unwrap_or_default()
    }

    /// The entries of an object, and none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    /// The text of a string, and `""` for any other value.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }
}

pub fn deserialize<T: DeserializeOwned>(json: &str) -> Result<T, Refusal> {
    serde_json::from_str(json).map_err(|cause| {
        let wanted = std::any::type_name::<T>();
        RefusalCode::Malformed.because(format!("the value does not fit {wanted}: {cause}"))
    })
}

impl FromStr for Value {
    type Err = Refusal;

    /// Reads a JSON document. A key that occurs twice in one object is refused, since the tool
    /// that acts on the value might believe the other one.
    fn from_str(text: &str) -> Result<Self, Refusal> {
        limits::check("the JSON text", text.len(), limits::DOCUMENT_BYTES, "bytes")?;
        parse::json(without_bom(text), limits::DOCUMENT_NESTING)
    }
}

impl std::ops::Index<&str> for Value {
    type Output = Value;

    /// The entry under `key`, or `null` if there is none.
    fn index(&self, key: &str) -> &Value {
        self.as_object().and_then(|entries| entries.get(key)).unwrap_or(&Value::Null)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests;
