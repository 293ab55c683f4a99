//! A host's values, checked against their limits as they come in. A builder cannot fail, so the
//! refusal is kept until the request is executed.

use serde::Serialize;

use crate::model::shape::{Misfit, Shape};
use crate::model::{Id, Refusal, RefusalCode, Value, limits};

macro_rules! admitted {
    ($($name:ident),+) => {$(
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) struct $name(pub Result<Value, Refusal>);

        impl Shape for $name {
            fn read(value: Value) -> Result<Self, Misfit> {
                Ok(Self::of(&value))
            }

            fn write(&self, out: &mut String) {
                self.0.as_ref().unwrap_or(&Value::Null).write(out);
            }
        }
    )+};
}

admitted!(Body, Arguments, Fields);

impl Body {
    pub(crate) fn of(body: &impl Serialize) -> Self {
        Self(Value::admit("the observation", body, limits::OBSERVATION_BYTES))
    }
}

impl Arguments {
    pub(crate) fn of(args: &impl Serialize) -> Self {
        match Value::admit("the call's arguments", args, limits::ARGUMENT_BYTES) {
            Ok(Value::Null) => Self::default(),
            admitted @ (Ok(Value::Object(_)) | Err(_)) => Self(admitted),
            Ok(_) => {
                let message = "a call's arguments must be an object, by name";
                Self(Err(RefusalCode::Malformed.because(message)))
            }
        }
    }
}

impl Default for Arguments {
    fn default() -> Self {
        Self(Ok(Value::object([])))
    }
}

impl Fields {
    pub(crate) fn of(fields: &impl Serialize) -> Self {
        Self(Value::admit("the claim", fields, limits::CLAIM_BYTES))
    }

    pub(super) fn resolve_quotes(&mut self, named: &impl Fn(&str) -> Option<Id>) {
        let Ok(Value::Object(fields)) = &mut self.0 else { return };
        for field in fields.values_mut() {
            if let Value::Object(quote) = field
                && let Some(Value::String(cited)) = quote.get_mut("quote")
                && let Some(id) = named(cited)
            {
                *cited = id.to_string();
            }
        }
    }
}
