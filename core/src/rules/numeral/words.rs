//! The words on either side of a figure.

use crate::model::memo::holds;
use crate::rules::characters::{is_unspaced, is_word};

/// A space of any width, but no tab or line break.
#[inline]
pub(crate) fn is_space(c: char) -> bool {
    c == ' ' || !c.is_ascii() && c.is_whitespace() && !c.is_control()
}

/// What follows the end of emphasis, and the space or hyphen, between a figure and its word.
#[inline]
pub(crate) fn past_gap(rest: &str) -> &str {
    let rest = rest.strip_prefix("**").unwrap_or(rest);
    rest.strip_prefix('-').unwrap_or_else(|| rest.trim_start_matches(is_space))
}

/// The length of the word that `chars` begin with. No word that is looked for is as long as the
/// bound, which keeps a long token with many figures in it from being read once for each.
#[inline]
fn word_len(chars: impl Iterator<Item = char>) -> usize {
    let is_spaced = |c: char| holds!(c, is_word(c) && !is_unspaced(c));
    chars.take(16).take_while(|&c| is_spaced(c)).map(char::len_utf8).sum()
}

#[inline]
pub(crate) fn first_word(text: &str) -> &str {
    &text[..word_len(text.chars())]
}

#[inline]
pub(crate) fn last_word(text: &str) -> &str {
    &text[text.len() - word_len(text.chars().rev())..]
}
