//! The links and addresses in a text (rule 11).
//!
//! Doubt counts for a link: whatever a mail client, a browser or a Markdown renderer could follow
//! must have a source, however it is dressed up.

use super::tokens::{CLOSERS, is_unspaced, separates};

/// Starts of a link, and the escapes by which its punctuation can be hidden.
const MARKS: [&str; 9] =
    ["//", "\\\\", "http:", "https:", "%2e", "&#", "&period", "&colon", "&sol"];

/// Each link, in the form in which two spellings of it are equal.
pub(crate) fn links_in(text: &str) -> Vec<String> {
    let text = undisguised(text);
    let mut links = Vec::new();
    for phrase in text.split(|c: char| c.is_whitespace() || "\"<>`“”".contains(c)) {
        // What follows `](` is a Markdown link's target, whatever it looks like.
        let mut parts = phrase.split("](");
        links.extend(tokens(parts.next().unwrap_or_default()).filter_map(link).map(normal));
        links.extend(parts.map(trimmed).filter(|target| !target.is_empty()).map(normal));
    }
    links
}

/// The links for which `text` is a source, in the same form.
pub(crate) fn links_given(text: &str) -> Vec<String> {
    links_in(text)
}

/// The link that `text` is, from end to end.
pub(crate) fn as_link(text: &str) -> Option<String> {
    let whole = normal(text);
    (links_in(text) == [whole.as_str()]).then_some(whole)
}

/// Host names ignore invisible characters, and take several others for a dot.
fn undisguised(text: &str) -> String {
    let is_invisible = |c: &char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}');
    let mut chars = text.chars().filter(|c| !is_invisible(c)).peekable();
    let mut plain = String::with_capacity(text.len());
    while let Some(c) = chars.next() {
        let is_dot = matches!(c, '。' | '．' | '｡')
            && plain.ends_with(|before: char| before.is_ascii_alphanumeric())
            && chars.peek().is_some_and(char::is_ascii_alphanumeric);
        plain.push(if is_dot { '.' } else { c });
    }
    plain
}

fn tokens(phrase: &str) -> impl Iterator<Item = &str> {
    // A URL runs on through commas and brackets, and so does whatever it carries away.
    let is_scheme = |c: char| c.is_ascii_alphanumeric() || "+-".contains(c);
    let scheme = phrase.find("://").map(|at| phrase[..at].trim_end_matches(is_scheme).len());
    let (prose, url) = phrase.split_at(scheme.unwrap_or(phrase.len()));
    prose.split(separates).chain([url]).map(trimmed)
}

fn trimmed(token: &str) -> &str {
    let token = token.trim_end_matches(|c| CLOSERS.contains(c) && c != '/' || separates(c));
    token.trim_start_matches(['\'', '*', '_'])
}

fn link(token: &str) -> Option<&str> {
    // Prose in an unspaced script may touch an address. A name in such a script has a dot by it.
    let inner = token.trim_matches(is_unspaced);
    let whole = |c: char| c.is_ascii_alphanumeric();
    let stands_alone = inner.starts_with(whole) && inner.ends_with(whole);
    stands_alone.then_some(inner).into_iter().chain([token]).find(|token| is_link(token))
}

fn is_link(token: &str) -> bool {
    let letters = |part: &str| part.chars().take_while(|c| c.is_alphabetic()).count();
    let has_domain = token.split('.').skip(1).any(|part| letters(part) >= 2);
    let is_ip =
        token.split('.').filter(|part| part.starts_with(|c: char| c.is_ascii_digit())).count() > 3;
    let has_mailbox =
        token.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
    let has_mark = token.contains(['/', '\\', ':', '%', '&'])
        && token.contains(char::is_alphanumeric)
        && MARKS.iter().any(|mark| token.to_ascii_lowercase().contains(mark));
    has_domain || is_ip || has_mailbox || has_mark
}

/// Without `http://`, `https://` or a last slash, and in lower case up to the path.
fn normal(link: &str) -> String {
    let is_web =
        |scheme: &str| ["http", "https"].iter().any(|web| web.eq_ignore_ascii_case(scheme));
    let link =
        link.split_once("://").filter(|(scheme, _)| is_web(scheme)).map_or(link, |(_, rest)| rest);
    let (host, path) = link.split_at(link.find(['/', '?', '#']).unwrap_or(link.len()));
    host.to_ascii_lowercase() + path.trim_end_matches('/')
}
