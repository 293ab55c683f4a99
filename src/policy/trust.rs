//! The trusted paths of a source, and what each may hold (rule 1).

use super::node::{Node, Parsed};
use crate::model::Value;
use crate::model::value::Path;

#[derive(PartialEq)]
pub(crate) struct Trusted {
    pub path: Path,
    /// With anything else in it, the field is untrusted.
    pub only: Option<Only>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Only {
    Integer,
    Decimal,
    Bool,
    Timestamp,
    OneOf(Vec<Value>),
}

pub(super) fn read(node: &Node<'_>) -> Parsed<Trusted> {
    if node.entries().is_err() {
        return Ok(Trusted { path: node.path()?, only: None });
    }
    let what = "a trusted path";
    node.keys(what, &["path", "type", "one_of"])?;
    let only = match (node.get("type"), node.get("one_of")) {
        (Some(name), None) => name.word(&[
            ("integer", Only::Integer),
            ("decimal", Only::Decimal),
            ("bool", Only::Bool),
            ("timestamp", Only::Timestamp),
        ])?,
        (None, Some(list)) => Only::OneOf(list.some(Node::scalar)?),
        _ => return Err(node.fault(format!("{what} needs either \"type\" or \"one_of\""))),
    };
    Ok(Trusted { path: node.required(what, "path")?.path()?, only: Some(only) })
}
