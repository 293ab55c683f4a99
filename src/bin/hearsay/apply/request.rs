//! The fields of one request, each with a message for when it is wrong.

use std::collections::HashMap;
use std::str::FromStr;

use hearsaydb::{Id, RefusalCode, Value};

use crate::fault::Fault;
use crate::term::shorten;

/// The ids that earlier lines of the stream named with `as`.
pub type Names = HashMap<String, Id>;

pub struct Request<'a> {
    fields: &'a Value,
    names: &'a Names,
}

fn quoted(text: &str) -> Value {
    shorten(text, 80).into()
}

fn must_be(key: &str, what: &str) -> Fault {
    Fault::new(format!("the field \"{key}\" must be {what}"))
}

impl<'a> Request<'a> {
    pub fn new(fields: &'a Value, names: &'a Names) -> Result<Self, Fault> {
        match fields {
            Value::Object(_) => Ok(Self { fields, names }),
            _ => Err(Fault::new("a request must be a JSON object with an \"op\"")),
        }
    }

    /// A misspelt `show` or `view` must not fall back to the default, which shows more.
    pub fn check_keys(&self, known: &[&str]) -> Result<(), Fault> {
        let mut keys = self.fields.as_object().into_iter().flat_map(|fields| fields.keys());
        match keys.find(|key| !["op", "as"].iter().chain(known).any(|known| known == key)) {
            Some(key) => {
                let (key, known) = (quoted(key), known.join(", "));
                Err(Fault::new(format!("this op has no field {key}; it takes {known}")))
            }
            None => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> &'a Value {
        &self.fields[key]
    }

    pub fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    pub fn required(&self, key: &str) -> Result<&'a Value, Fault> {
        let value = self.fields.as_object().and_then(|fields| fields.get(key));
        value.ok_or_else(|| Fault::new(format!("the field \"{key}\" is missing")))
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: fn(&Self, &str) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        self.has(key).then(|| read(self, key)).transpose()
    }

    pub fn text(&self, key: &str) -> Result<&'a str, Fault> {
        self.required(key)?.as_str().ok_or_else(|| must_be(key, "a string"))
    }

    pub fn texts(&self, key: &str) -> Result<Vec<&'a str>, Fault> {
        let texts =
            self.required(key)?.as_array().and_then(|all| all.iter().map(Value::as_str).collect());
        texts.ok_or_else(|| must_be(key, "a list of strings"))
    }

    pub fn flag(&self, key: &str) -> Result<bool, Fault> {
        match self.get(key) {
            Value::Null => Ok(false),
            Value::Bool(flag) => Ok(*flag),
            _ => Err(must_be(key, "true or false")),
        }
    }

    pub fn count(&self, key: &str) -> Result<usize, Fault> {
        self.get(key).to().map_err(|_| must_be(key, "a whole number, 0 or more"))
    }

    pub fn word<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T, Fault> {
        let text = self.text(key)?;
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
        chosen.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
            must_be(key, &format!("one of {}, not {}", words.join(", "), quoted(text)))
        })
    }

    pub fn resources(&self, key: &str) -> Result<Vec<(&'a str, Vec<&'a str>)>, Fault> {
        let name = |value: &'a Value| match value {
            Value::Number(number) => Some(number.as_str()),
            other => other.as_str(),
        };
        let resource = |(key, values): (&'a String, &'a Value)| {
            Some((key.as_str(), values.as_array()?.iter().map(name).collect::<Option<_>>()?))
        };
        let resources =
            self.get(key).as_object().and_then(|all| all.iter().map(resource).collect());
        resources.ok_or_else(|| must_be(key, r#"an object of lists, such as {"order_id": ["A1"]}"#))
    }

    pub fn id<T: FromStr>(&self, key: &str, unknown: RefusalCode) -> Result<T, Fault> {
        self.resolve(self.text(key)?, unknown)
    }

    pub fn evidence<T: FromStr>(&self) -> Result<Vec<T>, Fault> {
        let cited = self.optional("evidence", Self::texts)?.unwrap_or_default();
        cited.into_iter().map(|text| self.resolve(text, RefusalCode::UnknownEvidence)).collect()
    }

    /// The claim's fields, with an id for each name in a quote.
    pub fn claim_fields(&self) -> Result<Value, Fault> {
        let mut fields = self.required("fields")?.clone();
        let Value::Object(entries) = &mut fields else { return Ok(fields) };
        for field in entries.values_mut() {
            if let Value::Object(quote) = field
                && let Some(Value::String(cited)) = quote.get_mut("quote")
            {
                *cited = self.resolve(cited, RefusalCode::UnknownEvidence)?;
            }
        }
        Ok(fields)
    }

    fn resolve<T: FromStr>(&self, text: &str, unknown: RefusalCode) -> Result<T, Fault> {
        let id = self.names.get(text).copied().or_else(|| text.parse().ok());
        id.and_then(|id| id.to_string().parse().ok()).ok_or_else(|| {
            let message = format!("{} is neither an id nor a name given with \"as\"", quoted(text));
            Fault::coded(unknown.as_str(), message)
        })
    }
}
