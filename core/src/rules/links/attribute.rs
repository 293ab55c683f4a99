//! An HTML tag's attributes, and which of them can load something.

use super::{after, span};
use crate::rules::word_lists::listed;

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

pub(super) struct Attribute<'a> {
    pub name: &'a str,
    /// The text from the `=` on.
    pub assignment: &'a str,
    pub value: &'a str,
    is_quoted: bool,
}

impl Attribute<'_> {
    pub(super) fn is_destination_of(&self, element: &str) -> bool {
        listed!("href", self.name) && listed!("a", element)
            || listed!("src", self.name) && listed!(MEDIA, element)
    }

    pub(super) fn is_harmless(&self) -> bool {
        // A style loads by a function or a rule, and can spell either with escapes.
        let is_plain_style = listed!("style", self.name)
            && !self.value.replace("rgb(", "").replace("rgba(", "").contains(['(', '@', '\\', '&']);
        let opens_a_tab = listed!("target", self.name) && self.value == "_blank";
        is_plain_style
            || opens_a_tab
            || is_inert(self.name)
            || !self.is_quoted && is_prose(self.name, self.value)
    }
}

/// The attributes that have a value, if all that follows an element's name is well formed.
pub(super) fn attributes(mut text: &str) -> Option<Vec<Attribute<'_>>> {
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

pub(super) fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_:".contains(c)
}

pub(super) fn is_inert(name: &str) -> bool {
    listed!(INERT, name) || after(name, "aria-").is_some()
}

/// Whether it is like the `x=1` in `if a<b and x=1`: unknown to browsers, and naming no other site.
pub(super) fn is_prose(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_active = name.starts_with("on")
        || listed!(ACTIVE, &name)
        || ACTIVE_ENDINGS.iter().any(|ending| name.ends_with(ending));
    // Many of SVG's attributes take a style's `url(…)`.
    let loads = value.to_ascii_lowercase().contains("url(");
    !is_active && !loads && !value.contains(['"', '\'', '/', '\\', ':', '&'])
}
