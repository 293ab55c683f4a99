//! What stands in angle brackets: HTML's tags, and Markdown's `<https://…>`.
//!
//! A tag loads something by an attribute, or by being a script or a style sheet. A well-formed tag
//! on one line is read attribute by attribute. Where any other ends depends on the parser, so after
//! one, each `=` in the text is taken for an attribute's.
//!
//! That is sound only if no tag can run on into text that Markdown rewrites, where an entity or an
//! image's label could spell any attribute. So no quoted value may be left open, and no tag either
//! once Markdown may be passing HTML through unchecked.

use super::attribute::{attributes, is_in_name, is_inert, is_prose};
use super::markup::{Markup, Unreadable, could_be_cut, could_end_markup};
use super::{offset, span};
use crate::rules::word_lists::listed;

const PROGRAMS: &str = "script style";

pub(super) fn read<'a>(markup: &mut Markup<'a>) -> Result<(), Unreadable<'a>> {
    let text = markup.text;
    let (mut maybe_in_tag, mut maybe_raw) = (false, false);
    // Where the `=` of each attribute of a well-formed tag is, ascending.
    let mut checked = Vec::new();
    for (at, mark) in text.match_indices(['<', '=']) {
        let (before, rest) = (&text[..at], &text[at + 1..]);
        if mark == "=" {
            if maybe_in_tag && checked.binary_search(&at).is_err() {
                stray_attribute(text, before, rest)?;
            }
            continue;
        }
        let (inside, rest) = span(rest, stays_in_tag);
        let is_closed = rest.starts_with('>');
        let is_whole = !before.ends_with('\\') && !could_be_cut(inside);
        if is_closed && is_autolink(inside) {
            markup.leads_to(inside)?;
            // An address stays in the prose, where a link before it could run on to its `@`.
            if is_whole && inside.contains('/') {
                markup.seal(at, inside);
            }
        }
        maybe_raw = maybe_raw || starts_raw_html(before, inside);
        if !inside.starts_with(|c: char| c.is_ascii_alphabetic() || c == '?') {
            continue;
        }
        let (element, rest) = span(inside, |c| c.is_ascii_alphanumeric() || c == '-');
        if listed!(PROGRAMS, element) || maybe_raw && !is_closed {
            return Err(Unreadable(&text[at..]));
        }
        let Some(attributes) = attributes(rest).filter(|_| is_closed) else {
            maybe_in_tag |= !is_closed || inside.contains('=');
            continue;
        };
        let mut can_seal = is_whole;
        for attribute in attributes {
            checked.push(offset(text, attribute.assignment));
            if attribute.is_destination_of(element) {
                let start = offset(text, attribute.value);
                markup.leads_to(attribute.value)?;
                if std::mem::take(&mut can_seal) && !could_end_markup(&text[at + 1..start]) {
                    markup.seal(start, attribute.value);
                }
            } else if !attribute.is_harmless() {
                return Err(Unreadable(&text[offset(text, attribute.name)..]));
            }
        }
    }
    Ok(())
}

/// Whether a `<` could start a comment or its like, or a block of HTML, which is first in its line.
fn starts_raw_html(before: &str, inside: &str) -> bool {
    let (element, rest) = span(inside.trim_start_matches('/'), |c| c.is_ascii_alphanumeric());
    let is_tag = element.starts_with(char::is_alphabetic) && !rest.starts_with([':', '@', '.']);
    let lead = before.trim_end_matches(|c: char| c.is_ascii_digit() || " \t>-+*.)".contains(c));
    let starts_a_line = lead.is_empty() || lead.ends_with(['\n', '\r']) || lead.ends_with("]:");
    inside.starts_with(['!', '?']) || is_tag && starts_a_line
}

fn is_autolink(inside: &str) -> bool {
    let (scheme, rest) = span(inside, |c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let has_scheme = scheme.len() > 1
        && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && rest.starts_with(':');
    let has_mailbox = inside.rfind('@').is_some_and(|at| at > 0);
    (has_scheme || has_mailbox) && !inside.contains(' ')
}

/// Checks the two sides of an `=` that may be inside a tag.
fn stray_attribute<'a>(text: &'a str, before: &str, rest: &str) -> Result<(), Unreadable<'a>> {
    // Markdown drops the `>` of a quotation, and the backslash of an escape.
    let is_gap = |c: char| c.is_whitespace() || c == '>' || c == '\\';
    let before = before.trim_end_matches(is_gap);
    let (lead, name) = before.split_at(before.trim_end_matches(is_in_name).len());
    let starts_a_name = lead.ends_with(|c| is_gap(c) || "/\"';".contains(c));
    let value = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
    let is_left_open = ['"', '\''].into_iter().any(|quote| {
        let quoted = value.strip_prefix(quote);
        quoted.is_some_and(|quoted| {
            !span(quoted, |c| c != quote && stays_in_tag(c)).1.starts_with(quote)
        })
    });
    let (value, _) = span(value, |c| !c.is_ascii_whitespace() && c != '=');
    if is_left_open
        || starts_a_name && !name.is_empty() && !is_inert(name) && !is_prose(name, value)
    {
        return Err(Unreadable(&text[lead.len()..]));
    }
    Ok(())
}

fn stays_in_tag(c: char) -> bool {
    !"<>\n\r".contains(c)
}
