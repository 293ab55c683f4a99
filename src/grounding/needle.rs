//! Finds one value in a run's events, however it is spelt there.

use super::meaning::{Key, Meaning, Mention};
use super::scan::{self, Depth};
use crate::Value;

pub(crate) struct Needle {
    /// The value under each of its readings, and nothing if it is only a phrase.
    keys: Vec<Key>,
    phrase: String,
}

impl Needle {
    /// Gives `None` if `value` is blank.
    pub(crate) fn new(value: &str) -> Option<Self> {
        let value = Some(value.trim()).filter(|value| !value.is_empty())?;
        let mut keys = Vec::new();
        scan::text(value, Depth::Spelt, &mut |mention| {
            let span = scan::span(value, mention.written);
            let mut around = value[..span.start].chars().rev().chain(value[span.end..].chars());
            if mention.stated && !around.any(char::is_alphanumeric) {
                keys.extend(mention.keys());
                keys.extend(mention.meaning.looser().map(Meaning::key));
                // Bare digits may be an identifier's.
                if value.bytes().all(|b| b.is_ascii_digit()) {
                    keys.push(Meaning::Code(value).key());
                }
            }
        });
        Some(Self { keys, phrase: value.chars().map(fold).collect() })
    }

    /// The value as `scalar`, a field called `name`, writes it.
    pub(crate) fn find(&self, name: &str, scalar: &Value) -> Option<String> {
        if self.keys.is_empty() {
            return self.find_phrase(scalar.as_str()?).map(str::to_owned);
        }
        let mut found = None;
        scan::scalar(name, scalar, Depth::Typed, &mut |mention| {
            if found.is_none() && self.is(&mention) {
                found = Some(mention.written.to_owned());
            }
        });
        found
    }

    fn is(&self, mention: &Mention) -> bool {
        let mut is = mention.keys().any(|key| self.keys.contains(&key));
        // Only the first key is the value itself: a wrong year must not match through the others.
        let itself = self.keys.first().copied();
        is |= mention.meaning.looser().is_some_and(|looser| Some(looser.key()) == itself);
        mention.teach(&mut |key| is |= Some(key) == itself);
        is
    }

    fn find_phrase<'t>(&self, text: &'t str) -> Option<&'t str> {
        let folded: String = text.chars().map(fold).collect();
        // Scripts without spaces have no edges of words to respect.
        let is_word = |c: char| c.is_alphanumeric() && c < '\u{e00}';
        folded.match_indices(&self.phrase).find_map(|(start, phrase)| {
            let end = start + phrase.len();
            let joined = phrase.starts_with(is_word) && folded[..start].ends_with(is_word)
                || phrase.ends_with(is_word) && folded[end..].starts_with(is_word);
            text.get(start..end).filter(|_| !joined)
        })
    }
}

/// Lower case, where that keeps the offsets of the text.
fn fold(c: char) -> char {
    c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c)
}
