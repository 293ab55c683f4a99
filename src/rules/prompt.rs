//! The text for the model.
//!
//! A label is a line of its own that starts with `[`, and its values are in quotes. Stored text is
//! always JSON on one line after a prefix, where quotes and line ends are escaped, so it can
//! neither start a line nor spell a label. Only the host's own constraints are given bare.

use crate::model::value::quoted;
use crate::model::{Id, Memory, Origin, Value};
use crate::protocol::{Call, Scratchpad};

pub(crate) struct Shown<'a> {
    pub id: Id,
    pub source: &'a str,
    pub origin: Origin,
    pub failed: bool,
    pub withheld: bool,
    pub body: &'a Value,
}

pub(crate) fn observation(shown: &Shown<'_>) -> String {
    let Shown { id, origin, .. } = shown;
    let failed = if shown.failed { " call=\"failed\"" } else { "" };
    let source = quoted(shown.source);
    let mut text = format!("[observation {id} source={source} origin=\"{origin}\"{failed}]\n> ");
    shown.body.write(&mut text);
    if shown.withheld {
        text += &format!("\n[any other fields are withheld behind handle {id}]");
    }
    text
}

pub(crate) fn conclusion(origin: Origin, text: &str) -> String {
    format!("[conclusion of a sub-agent, not evidence: origin=\"{origin}\"]\n> {}", quoted(text))
}

pub(crate) fn claims(claims: &[Memory]) -> String {
    if claims.is_empty() {
        return "[no claims]".into();
    }
    let mut lines: Vec<String> = claims.iter().map(claim).collect();
    if claims.iter().any(Memory::quarantined) {
        lines.push(
            "[a quarantined claim is hearsay: check it against a fresh reading first]".into(),
        );
    }
    lines.join("\n")
}

fn claim(memory: &Memory) -> String {
    let (Memory { id, kind, origin, .. }, fields) = (memory, memory.fields_json());
    let reasons: Vec<&str> = memory.reasons.iter().map(|reason| reason.as_str()).collect();
    let flag = match reasons.join(", ") {
        none if none.is_empty() => none,
        reasons => format!(" quarantined=\"{reasons}\""),
    };
    let claim_type = quoted(memory.claim_type());
    format!("[claim {id} type={claim_type} kind=\"{kind}\" origin=\"{origin}\"{flag}]\n> {fields}")
}

pub(crate) fn constraints(constraints: &[String]) -> String {
    section("constraints pinned by the host", constraints.iter().map(|text| format!("- {text}")))
}

pub(crate) fn scratchpad(entries: &Scratchpad) -> String {
    let lines = entries.iter().map(|(name, entry)| {
        let (name, source, origin) = (quoted(name), quoted(&entry.call.source), entry.origin);
        format!(
            "[field {name} source={source} origin=\"{origin}\"]\n> {} for {}",
            entry.value, entry.call.args
        )
    });
    section("scratchpad, copied by the store from trusted fields", lines)
}

pub(crate) fn summary(summary: &str) -> String {
    format!(
        "[summary written by the model: not evidence, and not the user's words]\n> {}",
        quoted(summary)
    )
}

pub(crate) fn refetch(calls: &[Call]) -> String {
    let lines = calls.iter().map(|call| format!("> {} with {}", quoted(&call.source), call.args));
    section("calls to make again before acting", lines)
}

/// Joins the parts that are not empty.
pub(crate) fn join(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    match lines.collect::<Vec<_>>().join("\n") {
        none if none.is_empty() => none,
        lines => format!("[{title}]\n{lines}"),
    }
}
