//! Names: how they are compared, checked and suggested.

use unicode_normalization::UnicodeNormalization;

use crate::model::value::quoted;
use crate::model::{Refusal, RefusalCode, limits};

/// The form in which two spellings of one name are equal: NFC, trimmed and case-folded.
pub(crate) fn fold(name: &str) -> String {
    let name = name.trim();
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // Folding is defined on the decomposed form, and its result is not always composed.
    caseless::default_case_fold_str(&name.nfd().collect::<String>()).nfc().collect()
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    limits::check(what, name.len(), limits::NAME_BYTES, "bytes")?;
    if name.trim().is_empty() {
        return Err(RefusalCode::Malformed.because(format!("{what} is blank")));
    }
    Ok(())
}

/// A tenant, service or fault family as it is stored and matched.
pub(crate) fn key(what: &str, name: &str) -> Result<String, Refusal> {
    check_name(what, name)?;
    Ok(fold(name))
}

/// From 0 to 1, how likely it is that one name was meant for the other.
pub(crate) fn likeness(a: &str, b: &str) -> f64 {
    strsim::jaro_winkler(&fold(a), &fold(b))
}

pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > limits::NAME_BYTES {
        return None;
    }
    let scored = known.map(|known| (likeness(name, known), known));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// `; did you mean "x"?` for the end of a message, or nothing if no name is near.
pub(crate) fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(name, known).map(|near| format!("; did you mean {}?", quoted(near))).unwrap_or_default()
}

pub(crate) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Quotes the start of a text that may be of any length.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => quoted(&text[..end]) + "…",
        None => quoted(text),
    }
}

/// Cuts `text` to at most `most` characters and an ellipsis.
pub(crate) fn shortened(mut text: String, most: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(most) {
        text.replace_range(end.., "…");
    }
    text
}
