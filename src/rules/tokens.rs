//! Whether a value stands in a text as itself, and not as a piece of something else (rule 11).
//!
//! Doubt counts against the value: `bob@corp.com` is not in `bob@corp.com.evil.net`, nor `540` in
//! `15400`. Doubt counts for a link: whatever could be followed as one must have a source.

use crate::{Number, Value};

/// What an argument's source must hold.
#[derive(Debug, PartialEq)]
pub(crate) enum Wanted<'a> {
    Text(&'a str),
    Number(&'a Number),
    /// In the form that [`normal_link`] gives.
    Link(String),
}

impl<'a> Wanted<'a> {
    pub(crate) fn whole(value: &'a Value) -> Option<Self> {
        Some(match value {
            Value::Number(number) => Self::Number(number),
            Value::String(text) if links(text).next() == Some(text) => {
                Self::Link(normal_link(text))
            }
            other => Self::Text(other.scalar_text()?),
        })
    }

    pub(crate) fn links_in(text: &str) -> impl Iterator<Item = Self> {
        links(text).map(|link| Self::Link(normal_link(link)))
    }

    pub(crate) fn is_in(&self, field: &Value) -> bool {
        let Some(text) = field.scalar_text() else { return false };
        match self {
            Self::Number(wanted) => numbers(field).any(|number| number == **wanted),
            Self::Link(wanted) => links(text).any(|link| normal_link(link) == *wanted),
            Self::Text(wanted) => {
                text.match_indices(wanted).any(|(at, _)| is_delimited(text, at, at + wanted.len()))
            }
        }
    }
}

/// The runs of letters and digits. Any text that holds a value holds all of that value's words.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let spaced = text.split(|c: char| !c.is_alphanumeric() || is_unspaced(c));
    spaced.filter(|word| !word.is_empty()).chain(text.matches(is_unspaced))
}

/// The numbers that a field is, or that stand alone in its text.
pub(crate) fn numbers(field: &Value) -> impl Iterator<Item = Number> {
    let own = if let Value::Number(number) = field { Some(number.clone()) } else { None };
    let text = field.text();
    let runs = text.split(|c: char| !c.is_ascii_digit() && !".,-".contains(c));
    own.into_iter().chain(runs.filter_map(move |run| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        let run = run.trim_end_matches(['.', ',']);
        let whole = run.split('.').next()?;
        let grouped = whole.split(',').skip(1).all(|group| group.len() == 3);
        let plain = grouped && !run[whole.len()..].contains(',') && !run.is_empty();
        (plain && is_delimited(text, start, start + run.len()))
            .then(|| Number::parse(&run.replace(',', "")))?
    }))
}

fn is_delimited(text: &str, start: usize, end: usize) -> bool {
    let (before, value, after) = (&text[..start], &text[start..end], &text[end..]);
    let after = ["'s", "’s"].iter().find_map(|owner| after.strip_prefix(owner)).unwrap_or(after);
    ends_token(value.chars().next(), before.chars().rev(), OPENERS)
        && ends_token(value.chars().next_back(), after.chars(), CLOSERS)
}

/// Whether a token whose last character is `edge` ends before `beyond`, apart from `trimmings`.
fn ends_token(edge: Option<char>, beyond: impl Iterator<Item = char>, trimmings: &str) -> bool {
    let Some(edge) = edge else { return false };
    let mut beyond = beyond.skip_while(|&c| trimmings.contains(c));
    match beyond.next() {
        None => true,
        Some(',') => !(edge.is_ascii_digit() && beyond.next().is_some_and(|c| c.is_ascii_digit())),
        Some(c) => separates(c) || (is_unspaced(c) && !is_unspaced(edge)),
    }
}

const OPENERS: &str = "'*_#@$€£¥";
const CLOSERS: &str = "'*_.:!?/%’…€";

fn separates(c: char) -> bool {
    c.is_whitespace() || "\",;()[]{}<>`|“”‘«»—、。，；：！？（）「」『』".contains(c)
}

/// Thai, kana and Han, which are written with no space beside a Latin name or a number.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

fn links(text: &str) -> impl Iterator<Item = &str> {
    let phrases = text.split(|c: char| c.is_whitespace() || "\"<>[])`“”".contains(c));
    let tokens = phrases.flat_map(|phrase| {
        // A URL runs on through commas and brackets, and so does whatever it carries away.
        let scheme = phrase.find("://").map(|at| phrase[..at].trim_end_matches(is_scheme).len());
        let (prose, url) = phrase.split_at(scheme.unwrap_or(phrase.len()));
        prose.split(separates).chain([url])
    });
    let trimmed = tokens.map(|token| {
        let token = token.trim_end_matches(|c| CLOSERS.contains(c) && c != '/' || separates(c));
        token.trim_start_matches(['\'', '*', '_'])
    });
    trimmed.filter(|token| is_link(token)).map(|link| {
        // Prose in an unspaced script may touch an address. A name in such a script has a dot by it.
        let inner = link.trim_matches(is_unspaced);
        let whole = |c: char| c.is_ascii_alphanumeric();
        if inner.starts_with(whole) && inner.ends_with(whole) && is_link(inner) {
            inner
        } else {
            link
        }
    })
}

fn is_scheme(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+-".contains(c)
}

fn is_link(token: &str) -> bool {
    let letters = |part: &str| part.chars().take_while(|c| c.is_alphabetic()).count();
    let has_domain = token.split('.').skip(1).any(|part| letters(part) >= 2);
    let is_ip =
        token.split('.').filter(|part| part.starts_with(|c: char| c.is_ascii_digit())).count() > 3;
    let has_mailbox =
        token.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
    token.contains("://") || has_domain || is_ip || has_mailbox
}

/// Without `http://`, `https://` or a last slash, and in lower case up to the path.
fn normal_link(link: &str) -> String {
    let is_web =
        |scheme: &str| ["http", "https"].iter().any(|web| web.eq_ignore_ascii_case(scheme));
    let link =
        link.split_once("://").filter(|(scheme, _)| is_web(scheme)).map_or(link, |(_, rest)| rest);
    let (host, path) = link.split_at(link.find(['/', '?', '#']).unwrap_or(link.len()));
    host.to_ascii_lowercase() + path.trim_end_matches('/')
}
