//! What stands in angle brackets: HTML's tags, and Markdown's `<https://…>`.
//!
//! A tag loads something by an attribute, or by being a script or a style sheet. A well-formed tag
//! on one line is read attribute by attribute. Where any other ends depends on the parser, so after
//! one, each `=` in the text is taken for an attribute's.

use super::markup::{Markup, Unreadable, could_be_cut, could_end_markup};
use super::{after, is_among, offset, span};

const PROGRAMS: &str = "script style";
/// Elements that load their `src` and can send it nothing else, unlike a form or a frame.
const MEDIA: &str = "img video audio source";
/// Attributes that load nothing, whatever their value.
const INERT: &str = "alt title class id lang dir role rel type width height align valign border \
    color bgcolor face size colspan rowspan scope cellpadding cellspacing start datetime charset \
    loading";
/// Attributes that load something even if their value is one plain word.
const ACTIVE: &str =
    "style srcdoc data poster background ping cite longdesc usemap http-equiv attributename target";
const ACTIVE_ENDINGS: [&str; 4] = ["href", "src", "srcset", "action"];

pub(super) fn read<'a>(markup: &mut Markup<'a>) -> Result<(), Unreadable<'a>> {
    let text = markup.text;
    let mut maybe_in_tag = false;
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
        let (inside, rest) = span(rest, |c| !"<>\n\r".contains(c));
        let is_closed = rest.starts_with('>');
        let is_whole = !before.ends_with('\\') && !could_be_cut(inside);
        if is_closed && is_autolink(inside) {
            markup.leads_to(inside)?;
            if is_whole {
                markup.seal(at, inside);
            }
        }
        if !inside.starts_with(|c: char| c.is_ascii_alphabetic() || c == '?') {
            continue;
        }
        let (element, rest) = span(inside, |c| c.is_ascii_alphanumeric() || c == '-');
        if is_among(element, PROGRAMS) {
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

fn is_autolink(inside: &str) -> bool {
    let (scheme, rest) = span(inside, |c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let has_scheme = scheme.len() > 1
        && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && rest.starts_with(':');
    let has_mailbox = inside.rfind('@').is_some_and(|at| at > 0);
    (has_scheme || has_mailbox) && !inside.contains(' ')
}

struct Attribute<'a> {
    name: &'a str,
    /// The text from the `=` on.
    assignment: &'a str,
    value: &'a str,
    is_quoted: bool,
}

impl Attribute<'_> {
    fn is_destination_of(&self, element: &str) -> bool {
        is_among(self.name, "href") && is_among(element, "a")
            || is_among(self.name, "src") && is_among(element, MEDIA)
    }

    fn is_harmless(&self) -> bool {
        // A style loads by a function or a rule, and can spell either with escapes.
        let is_plain_style = is_among(self.name, "style")
            && !self.value.replace("rgb(", "").replace("rgba(", "").contains(['(', '@', '\\', '&']);
        let opens_a_tab = is_among(self.name, "target") && self.value == "_blank";
        is_plain_style
            || opens_a_tab
            || is_inert(self.name)
            || !self.is_quoted && is_prose(self.name, self.value)
    }
}

/// The attributes that have a value, if all that follows an element's name is well formed.
fn attributes(mut text: &str) -> Option<Vec<Attribute<'_>>> {
    let mut attributes = Vec::new();
    while !matches!(text.trim_start_matches(' '), "" | "/") {
        let (name, rest) = span(text.strip_prefix(' ')?.trim_start_matches(' '), is_in_name);
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return None;
        }
        text = rest;
        let assignment = rest.trim_start_matches(' ');
        let Some(rest) = assignment.strip_prefix('=') else { continue };
        let rest = rest.trim_start_matches(' ');
        let quote = rest.chars().next().filter(|c| "\"'".contains(*c));
        let (value, rest) = match quote {
            Some(quote) => rest[1..].split_once(quote)?,
            None => Some(span(rest, |c| c > ' ' && !"\"'=`".contains(c)))
                .filter(|(value, _)| !value.is_empty())?,
        };
        attributes.push(Attribute { name, assignment, value, is_quoted: quote.is_some() });
        text = rest;
    }
    Some(attributes)
}

/// Checks the two sides of an `=` that may be inside a tag.
fn stray_attribute<'a>(text: &'a str, before: &str, rest: &str) -> Result<(), Unreadable<'a>> {
    // Markdown drops the `>` of a quotation, and the backslash of an escape.
    let is_gap = |c: char| c.is_whitespace() || c == '>' || c == '\\';
    let before = before.trim_end_matches(is_gap);
    let (lead, name) = before.split_at(before.trim_end_matches(is_in_name).len());
    let starts_a_name = lead.ends_with(|c| is_gap(c) || "/\"';".contains(c));
    let value = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
    let (value, _) = span(value, |c| !c.is_ascii_whitespace() && c != '=');
    if starts_a_name && !name.is_empty() && !is_inert(name) && !is_prose(name, value) {
        return Err(Unreadable(&text[lead.len()..]));
    }
    Ok(())
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_:".contains(c)
}

fn is_inert(name: &str) -> bool {
    is_among(name, INERT) || after(name, "aria-").is_some()
}

/// Whether it is like the `x=1` in `if a<b and x=1`: unknown to browsers, and naming no other site.
fn is_prose(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_active = name.starts_with("on")
        || is_among(&name, ACTIVE)
        || ACTIVE_ENDINGS.iter().any(|ending| name.ends_with(ending));
    !is_active && !value.contains(['"', '\'', '/', '\\', ':', '&'])
}
