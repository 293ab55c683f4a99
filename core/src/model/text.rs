//! Names and text: how they are compared, checked, suggested and shown.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::model::memo::holds;
use crate::model::value::quoted;
use crate::model::{Refusal, RefusalCode, limits};

/// The form in which two spellings of one name are equal: NFC, trimmed and case-folded.
pub fn fold(name: &str) -> String {
    let name = name.trim();
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // Folding is defined on the decomposed form, and its result is not always composed.
    caseless::default_case_fold_str(&name.nfd().collect::<String>()).nfc().collect()
}

/// For text that no decoder has seen the start of, such as a line of two files that were joined.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// The words of `send_money`, `send-money` or `sendMoney`, in lower case.
pub fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut was_lower) = (String::new(), false);
    for c in name.chars() {
        spaced.extend((was_lower && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase().map(|c| if c.is_alphanumeric() { c } else { ' ' }));
        was_lower = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    limits::check(what, name.len(), limits::NAME_BYTES, "bytes")?;
    if name.trim().is_empty() {
        return Err(RefusalCode::Malformed.because(format!("{what} is blank")));
    }
    Ok(())
}

/// A tenant, service or fault family as it is stored and matched.
pub fn key(what: &str, name: &str) -> Result<String, Refusal> {
    check_name(what, name)?;
    Ok(fold(name))
}

/// From 0 to 1, how likely it is that one name was meant for the other.
pub fn likeness(a: &str, b: &str) -> f64 {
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
pub fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(name, known).map(|near| format!("; did you mean {}?", quoted(near))).unwrap_or_default()
}

pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Quotes the start of a text that may be of any length.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => quoted(&text[..end]) + "…",
        None => quoted(text),
    }
}

/// Cuts `text` to at most `most` characters and an ellipsis.
pub fn shortened(mut text: String, most: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(most) {
        text.replace_range(end.., "…");
    }
    text
}

/// The characters that have one of Unicode's binary properties.
pub(crate) struct Property(ClassUnicode);

impl Property {
    pub(crate) fn named(name: &'static str) -> Self {
        match regex_syntax::parse(&format!(r"\p{{{name}}}")).map(|hir| hir.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => Self(class),
            _ => unreachable!("the name is fixed, and is that of a class"),
        }
    }

    pub(crate) fn has(&self, c: char) -> bool {
        self.0.iter().take_while(|range| range.start() <= c).any(|range| c <= range.end())
    }
}

/// Formatting characters and those that Unicode says to draw as nothing, such as variation
/// selectors and fillers.
#[inline]
pub(crate) fn is_invisible(c: char) -> bool {
    static IGNORABLE: LazyLock<Property> =
        LazyLock::new(|| Property::named("Default_Ignorable_Code_Point"));
    !c.is_ascii() && holds!(c, c.general_category() == GeneralCategory::Format || IGNORABLE.has(c))
}

/// Whether a person who is shown `c` could miss it, take it for a plain space, or have their screen
/// changed by it. A space, a tab and a line feed are not hidden.
///
/// ```
/// assert!("\u{1b}\u{a0}\u{202e}\u{3164}\u{fe01}".chars().all(hearsaydb::is_hidden));
/// assert!(!"café 支付\n".chars().any(hearsaydb::is_hidden));
/// ```
pub fn is_hidden(c: char) -> bool {
    use GeneralCategoryGroup::{Other, Separator};
    if c.is_ascii() {
        return c.is_ascii_control() && !matches!(c, '\n' | '\t');
    }
    // No property tells the blank Braille cell and the object's placeholder from other symbols.
    matches!(c, '\u{2800}' | '\u{fffc}')
        || matches!(c.general_category_group(), Other | Separator)
        || is_invisible(c)
}

/// Spells each [hidden](is_hidden) character as JSON does, so that JSON keeps its meaning.
///
/// ```
/// assert_eq!(hearsaydb::escape_hidden("carts\u{3164}\u{e0041}"), r"carts\u3164\udb40\udc41");
/// ```
pub fn escape_hidden(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _infallible = write!(plain, "\\u{unit:04x}");
            }
        } else {
            plain.push(c);
        }
    }
    plain.into()
}
