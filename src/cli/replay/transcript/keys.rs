//! The keys of one object in a log, and which of those that no reader took hold content.
//!
//! Hosts add times, ids and counts of their own to what they log, so not every strange key can
//! fail a check. One does if its name or its value is like something that a model saw or said.

use hearsaydb::Value;

use super::part::Part;

/// The words of a key that ties its object to a tool.
const OF_A_TOOL: [&str; 6] = ["tool", "function", "call", "toolcall", "invocation", "observation"];
const OF_CONTENT: [&str; 21] = [
    "action",
    "arg",
    "argument",
    "attachment",
    "block",
    "body",
    "completion",
    "content",
    "data",
    "delta",
    "document",
    "file",
    "image",
    "input",
    "kwarg",
    "message",
    "output",
    "param",
    "parameter",
    "part",
    "text",
];
const OF_AN_ANSWER: [&str; 3] = ["response", "result", "value"];
/// The last word of a key that only describes its object, or that no model is shown.
const ABOUT: [&str; 26] = [
    "annotation",
    "artifact",
    "at",
    "caller",
    "citation",
    "control",
    "count",
    "detail",
    "extra",
    "id",
    "index",
    "logprob",
    "meta",
    "metadata",
    "model",
    "name",
    "phase",
    "reason",
    "resolution",
    "role",
    "signature",
    "status",
    "time",
    "timestamp",
    "type",
    "usage",
];
const PROSE_WORDS: usize = 5;

pub struct Keys<'v> {
    object: &'v Value,
    taken: Vec<&'v str>,
    is_spent: bool,
}

impl<'v> Keys<'v> {
    pub fn of(object: &'v Value) -> Self {
        Self { object, taken: Vec::new(), is_spent: false }
    }

    /// The value under a key that is given in snake case, or under its spelling in camel case.
    pub fn peek(&self, key: &str) -> &'v Value {
        self.entry(key).map_or(&Value::Null, |(_, value)| value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    pub fn take(&mut self, key: &str) -> &'v Value {
        self.taken.extend(self.entry(key).map(|(spelling, _)| spelling));
        self.peek(key)
    }

    /// Takes the key if it holds an object, and gives that object's keys.
    pub fn inside(&mut self, key: &str) -> Self {
        Self::of(if self.peek(key).as_object().is_some() { self.take(key) } else { &Value::Null })
    }

    /// Takes the first of these keys that is there.
    pub fn first(&mut self, keys: &[&str]) -> &'v Value {
        keys.iter().find(|key| self.has(key)).map_or(&Value::Null, |key| self.take(key))
    }

    /// Takes the first of these keys that holds some text.
    pub fn text(&mut self, keys: &[&str]) -> Option<&'v str> {
        let key = keys.iter().find(|key| self.peek(key).as_str().is_some_and(|t| !t.is_empty()))?;
        self.take(key).as_str()
    }

    /// Takes all of these keys, and gives the first id among them.
    pub fn id(&mut self, keys: &[&str]) -> Option<&'v str> {
        let ids: Vec<_> = keys.iter().map(|key| self.take(key)).collect();
        ids.into_iter().find_map(|id| match id {
            Value::Number(number) => Some(number.as_str()),
            _ => id.as_str().filter(|id| !id.is_empty()),
        })
    }

    pub fn skip(&mut self, keys: &[&str]) {
        for key in keys {
            self.take(key);
        }
    }

    /// Takes every key but one that lists calls or results.
    pub fn skip_all(&mut self) {
        self.is_spent = true;
    }

    /// The keys that were not taken and hold anything.
    pub fn rest(&self) -> impl Iterator<Item = (&'v str, &'v Value)> {
        let entries = self.object.as_object().into_iter().flatten();
        let entries = entries.map(|(key, value)| (key.as_str(), value));
        entries.filter(|(key, value)| {
            !self.taken.contains(key) && is_set(value) && (!self.is_spent || is_calls(key, value))
        })
    }

    /// Adds to what was read of the object each key that holds content and was not read.
    pub fn close(self, mut parts: Vec<Part<'v>>) -> Vec<Part<'v>> {
        let is_bare = parts.iter().all(Part::is_blank);
        for (key, value) in self.rest() {
            let is_tools = is_of_a_tool(key, value);
            if is_tools || holds_content(key, value, is_bare) {
                parts.push(Part::Unread {
                    what: format!("the key {}", quote(key)),
                    value,
                    is_tools,
                });
            }
        }
        parts
    }

    fn entry(&self, key: &str) -> Option<(&'v str, &'v Value)> {
        let entries = self.object.as_object()?;
        let filled = |key: &str| entries.get_key_value(key).filter(|(_, value)| !value.is_null());
        let found = filled(key).or_else(|| key.contains('_').then(|| filled(&camel(key)))?);
        found.map(|(spelling, value)| (spelling.as_str(), value))
    }
}

fn camel(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .filter_map(|word| word.split_at_checked(1))
        .fold(first, |key, (initial, rest)| key + &initial.to_ascii_uppercase() + rest)
}

/// The words of a key in any style, in lower case and in the singular.
fn words(key: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in key.chars() {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_lowercase();
    }
    let singular = |word: &str| match word.strip_suffix('s') {
        Some(stem) if word != "status" => stem.to_owned(),
        _ => word.to_owned(),
    };
    spaced.split_whitespace().map(singular).collect()
}

fn has_any(words: &[String], among: &[&str]) -> bool {
    words.iter().any(|word| among.contains(&word.as_str()))
}

fn is_of_a_tool(key: &str, value: &Value) -> bool {
    let words = words(key);
    let is_count = matches!(value, Value::Number(_)) && !has_any(&words, &["id"]);
    has_any(&words, &OF_A_TOOL) && !is_count
}

/// `is_bare` says that nothing else in the object was content.
fn holds_content(key: &str, value: &Value, is_bare: bool) -> bool {
    let words = words(key);
    // OpenAI's SDK keeps a `parsed` copy beside the text that it came from.
    if has_any(&words, &["reasoning", "thinking", "thought"])
        || (!is_bare && has_any(&words, &["parsed"]))
    {
        return false;
    }
    if holds_talk(value) {
        return true;
    }
    if has_any(last(&words), &ABOUT) {
        return false;
    }
    let is_named_so = has_any(&words, &OF_CONTENT) || has_any(&words, &OF_AN_ANSWER);
    let is_text = |value: &Value| value.as_str().is_some();
    let is_prose = |value: &Value| {
        let text = value.as_str().unwrap_or_default();
        text.split_whitespace().nth(PROSE_WORDS - 1).is_some()
    };
    value.as_array().is_some_and(|items| items.iter().any(|item| item.as_object().is_some()))
        || any_within(value, &is_prose)
        || (is_named_so && !matches!(value, Value::Number(_) | Value::Bool(_)))
        || (is_bare && any_within(value, &is_text))
}

/// Whether a message or a tool call, in any format, is somewhere inside, or in JSON inside a string.
pub fn holds_talk(value: &Value) -> bool {
    any_within(value, &|value| match value {
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            text.parse().is_ok_and(|value| holds_talk(&value))
        }
        Value::Object(entries) => {
            let keys = Keys::of(value);
            let has = |names: &[&str]| names.iter().any(|name| keys.has(name));
            (has(&["role"]) && has(&["content", "parts"]))
                || (has(&["name", "tool", "tool_name", "function"])
                    && has(&["arguments", "args", "input", "tool_input", "params"]))
                || entries.iter().any(|(key, value)| is_calls(key, value))
        }
        _ => false,
    })
}

/// Whether the key is a spelling of `tool_calls`, `function_response` or the like, and holds some.
pub fn is_calls(key: &str, value: &Value) -> bool {
    let words = words(key);
    matches!(value, Value::Array(_) | Value::Object(_))
        && is_set(value)
        && has_any(&words, &["tool", "function"])
        && has_any(last(&words), &["call", "use", "invocation", "result", "response"])
}

fn last(words: &[String]) -> &[String] {
    &words[words.len().saturating_sub(1)..]
}

fn any_within(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    test(value)
        || match value {
            Value::Array(items) => items.iter().any(|item| any_within(item, test)),
            Value::Object(entries) => entries.values().any(|entry| any_within(entry, test)),
            _ => false,
        }
}

/// Whether it is anything but `null`, `false` or empty.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        Value::Bool(true) | Value::Number(_) => true,
    }
}

/// The items of a list, nothing for `null`, and any other value as a list of one.
pub fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

/// A role, a type or a status, in lower case.
pub fn word(value: &Value) -> String {
    value.as_str().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The start of a name from the log, for a message.
pub fn quote(name: &str) -> String {
    match name.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &name[..end]),
        None => format!("{name:?}"),
    }
}
