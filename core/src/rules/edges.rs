//! Where a token starts and ends (rule 11).
//!
//! Punctuation beside a value is set aside only if prose would put it there. Whatever could be
//! part of a name or a pattern, as in `_users` or `orders*`, makes the value a piece of that.

use super::characters::{
    is_currency, is_digit, is_in, is_invisible, is_stop, is_unspaced, is_word, narrow, separates,
};

/// How many characters to look through for a key or for the other end of emphasis. With a bound,
/// the cost of a match does not depend on the text around it.
const REACH: usize = 200;

/// A lone `*` or `_` is emphasis only if it is on both sides.
const EMPHASIS: [char; 2] = ['*', '_'];

/// The bit of [`ways_to_start`] and [`ways_to_end`] that needs no such emphasis.
pub(super) const PLAIN: u8 = 1;

/// A bit for each way in which a token can start at `at`. It must end in one of the same.
#[inline]
pub(super) fn ways_to_start(text: &str, at: usize) -> u8 {
    let mark = EMPHASIS.iter().position(|&mark| text[..at].ends_with(mark));
    ways(starts_token(text, at), mark.filter(|_| starts_token(text, at - 1)))
}

#[inline]
pub(super) fn ways_to_end(text: &str, at: usize) -> u8 {
    let mark = EMPHASIS.iter().position(|&mark| text[at..].starts_with(mark));
    ways(ends_token(text, at), mark.filter(|_| ends_token(text, at + 1)))
}

fn ways(is_plain: bool, emphasis: Option<usize>) -> u8 {
    u8::from(is_plain) | emphasis.map_or(0, |mark| 2 << mark)
}

/// Whether a token can start at `at`.
fn starts_token(text: &str, at: usize) -> bool {
    let Some(edge) = text[at..].chars().next() else { return false };
    let mut before = &text[..at];
    if is_digit(edge) {
        before = before.strip_suffix(is_currency).unwrap_or(before);
    }
    let is_opener = |c: char| is_in("'‘’#@¿¡", narrow(c)) || is_invisible(c);
    before = without(before, |rest| {
        let bold = || rest.strip_suffix("**").filter(|_| has_bold(text[at..].chars()));
        rest.strip_suffix(is_opener).or_else(bold)
    });
    let mut outwards = before.chars().rev();
    match outwards.next() {
        None => true,
        Some('=') => follows_a_key(outwards),
        // `[a-z]orders`, `${env}orders`.
        Some(']' | '}') => false,
        // `My\ Documents`.
        Some(' ') => outwards.next() != Some('\\'),
        Some(next) => is_boundary(edge, next, outwards.next()),
    }
}

/// Whether a token can end at `at`.
fn ends_token(text: &str, at: usize) -> bool {
    let Some(edge) = text[..at].chars().next_back() else { return false };
    let mut after = &text[at..];
    after = ["'s", "’s"].iter().find_map(|owner| after.strip_prefix(owner)).unwrap_or(after);
    if is_digit(edge) {
        after = after.strip_prefix(|c| narrow(c) == '%' || is_currency(c)).unwrap_or(after);
    }
    // A folder is itself with or without its slash, but `app/..` is another.
    after = after.strip_prefix('/').filter(|rest| !rest.starts_with("..")).unwrap_or(after);
    let is_closer = |c: char| is_in("'‘’", c) || is_invisible(c) || is_stop(c) && !separates(c);
    after = without(after, |rest| {
        let bold = || rest.strip_prefix("**").filter(|_| has_bold(text[..at].chars().rev()));
        rest.strip_prefix(is_closer).or_else(bold)
    });
    let is_joined = text[..text.len() - after.len()].ends_with(['.', '/']);
    let mut outwards = after.chars();
    match outwards.next() {
        None => true,
        // `orders[0-9]`, `app/{a,b}`.
        Some('[' | '{') => false,
        // `report.最终`.
        Some(next) if is_joined => separates(next),
        Some(next) => is_boundary(edge, next, outwards.next()),
    }
}

/// `text` after a few pieces of punctuation have been taken off it.
#[inline]
fn without<'t>(mut text: &'t str, strip: impl Fn(&'t str) -> Option<&'t str>) -> &'t str {
    for _ in 0..7 {
        let Some(rest) = strip(text) else { break };
        text = rest;
    }
    text
}

/// Whether a token whose outermost character is `edge` stops short of `next`.
fn is_boundary(edge: char, next: char, beyond: Option<char>) -> bool {
    match next {
        ',' => !(is_digit(edge) && beyond.is_some_and(is_digit)),
        _ => separates(next) || is_unspaced(next) && !is_unspaced(edge),
    }
}

/// Whether the next `**` in the line is the other end of emphasis: it has no space on this side,
/// and no name or path beyond it.
fn has_bold(chars: impl Iterator<Item = char>) -> bool {
    let mut line = chars.take(REACH).take_while(|&c| c != '\n').chain([' ']);
    // Nothing in the line is a line feed, so no window counts until it is full.
    let mut four = ['\n'; 4];
    let is_found = line.any(|c| {
        four = [four[1], four[2], four[3], c];
        four[0] != '\n' && four[1..3] == ['*', '*']
    });
    let is_name = four[3] == '/' || is_word(four[3]) && !is_unspaced(four[3]);
    is_found && !four[0].is_whitespace() && !is_name
}

/// Whether a plain name comes before an `=`, as in `--service=`, and not a query or an operator.
fn follows_a_key(outwards: impl Iterator<Item = char>) -> bool {
    let mut outwards = outwards.take(REACH).peekable();
    outwards.next_if(|&c| is_word(c)).is_some()
        && outwards.find(|&c| !is_word(c) && !is_in("-_.", c)).is_none_or(separates)
}
