//! JSON schemas for the model's replies.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

/// An object whose properties keep their order, as a `serde_json::Map` does not. A constrained
/// model writes them in that order, and must give its reason before it picks its action.
pub struct Schema(pub Vec<(&'static str, Field)>);

pub enum Field {
    Text,
    Flag,
    OneOf(Vec<String>),
    SomeOf(Vec<String>),
}

impl Schema {
    /// Not every endpoint enforces the schema, and none does on a reply that it cut short.
    pub fn accepts(&self, reply: &Value) -> bool {
        self.0.iter().all(|(name, field)| reply.get(name).is_some_and(|value| field.accepts(value)))
    }
}

impl Field {
    fn accepts(&self, value: &Value) -> bool {
        let among = |words: &[String], value: &Value| words.iter().any(|word| value == word);
        match self {
            Self::Text => value.as_str().is_some_and(|text| !text.trim().is_empty()),
            Self::Flag => value.is_boolean(),
            Self::OneOf(words) => among(words, value),
            Self::SomeOf(words) => {
                value.as_array().is_some_and(|items| items.iter().all(|item| among(words, item)))
            }
        }
    }

    fn to_json(&self) -> Value {
        match self {
            Self::Text => json!({ "type": "string" }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::OneOf(words) => json!({ "type": "string", "enum": words }),
            Self::SomeOf(words) => json!({
                "type": "array",
                "items": { "type": "string", "enum": words },
                "maxItems": words.len(),
            }),
        }
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let names: Vec<_> = self.0.iter().map(|(name, _)| name).collect();
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("type", "object")?;
        map.serialize_entry("properties", &Properties(self))?;
        map.serialize_entry("required", &names)?;
        map.serialize_entry("additionalProperties", &false)?;
        map.end()
    }
}

struct Properties<'a>(&'a Schema);

impl Serialize for Properties<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.0.iter().map(|(name, field)| (name, field.to_json())))
    }
}
