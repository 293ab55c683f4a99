//! Reads the conditions of a checked action.

use std::collections::BTreeMap;
use std::time::Duration;

use super::node::{Node, Parsed};
use super::parse::Sources;
use super::{Argument, Condition, Operand, Reading, Relation, Test};
use crate::model::value::{Path, quoted};
use crate::model::{Origin, Value};

const DEFAULT_WITHIN: Duration = Duration::from_secs(5 * 60);

const TESTS: [(&str, Relation); 9] = [
    ("equals", Relation::Equals),
    ("one_of", Relation::OneOf),
    ("at_least", Relation::AtLeast),
    ("at_most", Relation::AtMost),
    ("above", Relation::Above),
    ("below", Relation::Below),
    ("equals_argument", Relation::Equals),
    ("at_least_argument", Relation::AtLeast),
    ("at_most_argument", Relation::AtMost),
];
const READING_KEYS: [&str; 6] = ["reading", "same", "with", "free", "field", "within"];
const ARGUMENT_KEYS: [&str; 6] =
    ["argument", "optional", "absent", "from", "links_from", "sources"];

/// The names that one action or scratchpad field may refer to.
pub(super) struct Declared<'a> {
    pub what: &'a str,
    pub sources: &'a Sources,
    pub args: Option<&'a [String]>,
}

impl Declared<'_> {
    pub(super) fn source(&self, node: &Node<'_>) -> Parsed<String> {
        let name = node.str()?;
        if !self.sources.contains_key(name) {
            let message =
                format!("{} reads the source {}, which is not declared", self.what, quoted(name));
            return Err(node.unknown(message, name, self.sources.keys().map(String::as_str)));
        }
        Ok(name.to_owned())
    }

    /// `*` is the whole result, for a source that returns a bare value.
    pub(super) fn trusted_field(&self, source: &str, node: &Node<'_>) -> Parsed<Path> {
        let field = if node.str()? == "*" { Path::of(&[]) } else { node.single_path()? };
        let steps = field.steps().unwrap_or_default();
        let declared = &self.sources[source];
        if declared.trusted.iter().any(|path| path.covers(&steps))
            && !declared.computed.iter().any(|path| path.agrees_with(&steps))
        {
            return Ok(field);
        }
        let (name, source) = (node.str()?, quoted(source));
        let message = format!(
            "{} reads {}, which is not a trusted field of {source}",
            self.what,
            quoted(name)
        );
        let trusted: Vec<String> = declared.trusted.iter().map(Path::to_string).collect();
        Err(node.unknown(message, name, trusted.iter().map(String::as_str)))
    }

    pub(super) fn argument(&self, node: &Node<'_>) -> Parsed<Path> {
        let path = node.path()?;
        match (self.args, path.first_name()) {
            (Some(args), Some(name)) if !args.iter().any(|arg| arg == name) => {
                let message = format!("{} does not list {} in \"args\"", self.what, quoted(name));
                Err(node.unknown(message, name, args.iter().map(String::as_str)))
            }
            _ => Ok(path),
        }
    }

    fn single_argument(&self, node: &Node<'_>) -> Parsed<Path> {
        node.single_path()?;
        self.argument(node)
    }
}

pub(super) fn read(node: &Node<'_>, declared: &Declared<'_>) -> Parsed<Condition> {
    let what = format!("a condition of {}", declared.what);
    let keys = |own: &[&str]| node.keys(&what, &[own, &TESTS.map(|(key, _)| key)].concat());
    if let Some(source) = node.get("reading") {
        keys(&READING_KEYS)?;
        reading(node, &what, declared.source(&source)?, declared).map(Condition::Reading)
    } else if let Some(path) = node.get("argument") {
        keys(&ARGUMENT_KEYS)?;
        argument(node, &what, declared.argument(&path)?, declared).map(Condition::Argument)
    } else {
        keys(&[READING_KEYS, ARGUMENT_KEYS].concat())?;
        Err(node.fault(format!("{what} needs the key \"reading\" or \"argument\"")))
    }
}

fn reading(
    node: &Node<'_>,
    what: &str,
    source: String,
    declared: &Declared<'_>,
) -> Parsed<Reading> {
    let same = node.optional("same", |same| {
        if !same.is_list() {
            return same.map(|name| declared.single_argument(name));
        }
        let pairs = same.list(|name| Ok((name.str()?.to_owned(), declared.single_argument(name)?)));
        pairs.map(BTreeMap::from_iter)
    })?;
    let reading = Reading {
        place: node.place(),
        same: same.unwrap_or_default(),
        with: node.optional("with", |with| with.map(Node::value))?.unwrap_or_default(),
        free: node.optional("free", Node::strings)?.unwrap_or_default(),
        field: declared.trusted_field(&source, &node.required(what, "field")?)?,
        tests: tests(node, declared)?,
        within: node.optional("within", Node::duration)?.unwrap_or(DEFAULT_WITHIN),
        source,
    };
    if reading.tests.is_empty() {
        return Err(node.fault(format!("{what} needs a test, such as \"equals\" or \"at_most\"")));
    }
    Ok(reading)
}

fn argument(node: &Node<'_>, what: &str, path: Path, declared: &Declared<'_>) -> Parsed<Argument> {
    let origins = [Origin::Trusted, Origin::Steered, Origin::Untrusted].map(|o| (o.as_str(), o));
    let argument = Argument {
        place: node.place(),
        path,
        optional: node.optional("optional", Node::bool)?.unwrap_or(false),
        absent: node.optional("absent", Node::bool)?.unwrap_or(false),
        from: node.optional("from", |word| word.word(&origins))?,
        links_from: node.optional("links_from", |word| word.word(&origins))?,
        sources: node.optional("sources", |list| list.list(|name| declared.source(name)))?,
        tests: tests(node, declared)?,
    };
    let sourced = argument.from.or(argument.links_from).is_some();
    if argument.absent == (sourced || !argument.tests.is_empty()) {
        let choices = "\"from\", \"links_from\" or a test such as \"at_most\"; or else \"absent\"";
        return Err(node.fault(format!("{what} needs {choices}")));
    }
    if argument.sources.is_some() && !sourced {
        return Err(node.fault(format!("\"sources\" in {what} needs \"from\" or \"links_from\"")));
    }
    Ok(argument)
}

fn tests(node: &Node<'_>, declared: &Declared<'_>) -> Parsed<Vec<Test>> {
    let given = TESTS.iter().filter_map(|&(key, relation)| Some((node.get(key)?, relation)));
    let tests = given.map(|(node, relation)| {
        let operand = match relation {
            _ if node.key.ends_with("_argument") => {
                Operand::Argument(declared.single_argument(&node)?)
            }
            Relation::Equals => Operand::Fixed(node.value()?),
            Relation::OneOf => Operand::Fixed(Value::Array(node.list(Node::value)?)),
            _ => Operand::Fixed(Value::Number(node.number()?)),
        };
        Ok(Test { relation, operand })
    });
    tests.collect()
}
