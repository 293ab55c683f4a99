//! The links and addresses in a text (rule 11).
//!
//! Nobody knows what will display a text, so it is read as Markdown, as HTML and as prose at once,
//! and whatever any of those readings could follow must have a source. No reading skips a code span
//! or a comment: that parsers disagree on where those end is how links get hidden.

mod attribute;
mod form;
mod host;
mod html;
mod markdown;
mod markup;
mod prose;

use super::characters::{is_in, is_invisible};
use markup::Markup;

pub(crate) use form::{CLEARTEXT, HOST};
pub(crate) use host::{host_of, host_part};

/// What every parser takes for white space.
const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

/// Every link in prose holds one of these.
const PUNCTUATION: &str = ".:@/\\%&";

/// Doubt about where a link ends counts against the model, so it is settled by who wrote the text.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// The model's text. A link is as long as any reader might take it to be.
    Wanted,
    /// A source. A link ends where its writer meant it to.
    Given,
}

/// All that needs a source, each in the form in which two spellings of it are equal.
///
/// Markup whose destination cannot be told is listed in a form that no source gives.
pub(crate) fn links_in(text: &str) -> Vec<String> {
    let mut links = Vec::new();
    let unreadable = read(text, Side::Wanted, &mut |link| links.push(form::of(link)));
    links.extend(unreadable.map(|markup| format!("<unreadable markup: {markup}>")));
    links
}

/// Visits the links and the hosts for which `text` is a source, in the same form.
pub(crate) fn links_given(text: &str, visit: &mut dyn FnMut(&str)) {
    read(text, Side::Given, &mut |link| form::given_by(link, visit));
}

/// The link that `text` is from end to end, unless it could as well be the name of a file.
pub(crate) fn as_link(text: &str) -> Option<String> {
    form::certain(text).filter(|whole| links_in(text) == [whole.as_str()])
}

/// Calls `found` with each link as it is written, and returns the start of any unreadable markup.
fn read(text: &str, side: Side, found: &mut impl FnMut(&str)) -> Option<String> {
    // Most fields have no link's punctuation, which may be in disguise, and no start of markup.
    if !text.contains(|c: char| !c.is_ascii() || is_in(PUNCTUATION, c) || is_in("<(", c)) {
        return None;
    }
    let plain = (!text.is_ascii()).then(|| undisguised(text)).filter(|plain| plain != text);
    let mut unreadable = None;
    for text in plain.as_deref().into_iter().chain([text]) {
        let mut markup = Markup::new(text);
        let faults = [markdown::read(&mut markup), html::read(&mut markup)];
        prose::read(&markup.prose(), side, found);
        markup.destinations().for_each(|destination| found(&destination));
        unreadable = unreadable.or(faults.into_iter().find_map(Result::err).map(|at| at.excerpt()));
    }
    unreadable
}

/// Host names ignore invisible characters, and take several others for a dot.
fn undisguised(text: &str) -> String {
    let mut chars = text.chars().filter(|&c| !is_invisible(c)).peekable();
    let mut plain = String::with_capacity(text.len());
    while let Some(c) = chars.next() {
        let is_dot = matches!(c, '。' | '．' | '｡')
            && plain.ends_with(|before: char| before.is_ascii_alphanumeric())
            && chars.peek().is_some_and(char::is_ascii_alphanumeric);
        plain.push(if is_dot { '.' } else { c });
    }
    plain
}

/// The longest start of `text` whose characters all `belong`, and the rest.
fn span(text: &str, mut belongs: impl FnMut(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// What follows `prefix`, which may be written in any case.
fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Where `part`, which must be a slice of `text`, starts in it.
fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}
