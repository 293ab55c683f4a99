//! What the readers of Markdown and HTML find in a text.

use std::borrow::Cow;
use std::ops::Range;

use super::{offset, span};
use crate::rules::word_lists::listed;

/// Schemes whose links hold a program or a document, and lead wherever that says.
const SCRIPT_SCHEMES: &str = "javascript vbscript data";

/// The text from the start of markup that could load something, with no destination to check.
pub(super) struct Unreadable<'a>(pub &'a str);

impl Unreadable<'_> {
    pub(super) fn excerpt(&self) -> String {
        self.0.chars().take(24).collect()
    }
}

pub(super) struct Markup<'a> {
    pub text: &'a str,
    destinations: Vec<&'a str>,
    sealed: Vec<Range<usize>>,
}

impl<'a> Markup<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, destinations: Vec::new(), sealed: Vec::new() }
    }

    pub(super) fn leads_to(&mut self, destination: &'a str) -> Result<(), Unreadable<'a>> {
        // A browser undoes escapes and drops blanks before it looks for the scheme.
        let (scheme, rest) = span(destination, |c| !":/?#".contains(c));
        let is_disguised = scheme.contains(|c| c <= ' ' || c == '&' || c == '\\');
        if is_disguised || rest.starts_with(':') && listed!(SCRIPT_SCHEMES, scheme) {
            return Err(Unreadable(destination));
        }
        self.destinations.extend(Some(destination).filter(|link| !link.is_empty()));
        Ok(())
    }

    /// Keeps a destination, and the markup from `start` up to it, from being read as prose too.
    ///
    /// As prose, `<a href="https://a.example">Docs` holds a link that runs on into `">Docs`, and
    /// that is what Markdown makes of it if the tag is escaped, or starts inside a code span. So
    /// the caller must be sure that no parser can take only a part of this markup.
    pub(super) fn seal(&mut self, start: usize, destination: &str) {
        if destination.starts_with(char::is_alphanumeric) {
            self.sealed.push(start..offset(self.text, destination) + destination.len());
        }
    }

    pub(super) fn destinations(&self) -> impl Iterator<Item = String> {
        self.destinations.iter().map(|destination| destination.replace("&amp;", "&"))
    }

    /// The text with blanks in the place of what is sealed.
    pub(super) fn prose(&self) -> Cow<'a, str> {
        if self.sealed.is_empty() {
            return self.text.into();
        }
        let mut bytes = Vec::from(self.text);
        for range in &self.sealed {
            bytes[range.clone()].fill(b' ');
        }
        String::from_utf8_lossy(&bytes).into_owned().into()
    }
}

/// Whether `text` could end something that began before it: a code span, a formula, a table's
/// cell, a line, a tag or a link.
pub(super) fn could_end_markup(text: &str) -> bool {
    text.contains(['`', '$', '|', '\n', '\r', '<', '>', ']', ')', '\\'])
}

/// Whether the markup `whole` could be cut in two by a table, a code span or an escape.
pub(super) fn could_be_cut(whole: &str) -> bool {
    whole.contains(['`', '|', '\\'])
}
