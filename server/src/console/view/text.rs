//! Stored text, shown so that all of it can be seen and none of it can disturb what is around it.

use std::borrow::Cow;
use std::fmt::Write as _;

use hearsaydb::Value;
use maud::{Markup, html};
use unicode_properties::{GeneralCategory as Category, UnicodeGeneralCategory};

/// In one text. Any further hidden characters are spelt as escapes, which take far less markup.
const MARKS: usize = 500;

/// Whether it takes no room, passes for a plain space, or reorders its neighbours.
fn is_hidden(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control() && !matches!(c, '\n' | '\t');
    }
    matches!(
        c.general_category(),
        Category::Control
            | Category::Format
            | Category::SpaceSeparator
            | Category::LineSeparator
            | Category::ParagraphSeparator
            | Category::PrivateUse
            | Category::Unassigned
    ) || matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' | '\u{180b}'..='\u{180f}')
        || "\u{34f}\u{115f}\u{1160}\u{17b4}\u{17b5}\u{2800}\u{3164}\u{ffa0}\u{fffc}".contains(c)
}

/// Text with a mark in the place of each hidden character.
pub fn stored(text: &str) -> Markup {
    // Blank lines could push the rest out of sight, so only the first of several breaks the line.
    let (mut parts, mut start, mut is_blank) = (Vec::new(), 0, true);
    for (at, c) in text.char_indices() {
        if parts.len() == MARKS {
            break;
        }
        if is_hidden(c) || (c == '\n' && is_blank) {
            parts.push((&text[start..at], c));
            start = at + c.len_utf8();
        }
        is_blank = c == '\n' || (is_blank && c.is_whitespace());
    }
    let rest = &text[start..];
    let rest =
        if parts.len() == MARKS { rest.replace('\n', "\\n").into() } else { Cow::from(rest) };
    html! {
        bdi.stored dir="ltr" {
            @for (before, hidden) in parts {
                (before)
                mark title="A hidden character" {
                    @if hidden == '\n' { "\\n" } @else { (format!("U+{:04X}", u32::from(hidden))) }
                }
            }
            (rest)
        }
    }
}

/// The start of a text, and word of how much is left out.
pub fn excerpt(text: &str, most: usize) -> Markup {
    let Some((end, _)) = text.char_indices().nth(most) else { return stored(text) };
    html! {
        (stored(&text[..end])) " "
        span.cut { "… " (text[end..].chars().count()) " more characters" }
    }
}

/// A string without its quotes, and anything else as JSON.
pub fn text_of(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map_or_else(|| value.to_string().into(), Cow::from)
}

/// Spells hidden characters as JSON does, where no mark can stand. Every response passes through
/// here, so none gets out by way of a template that forgot [`stored`], and JSON in a form still
/// comes back as the same value.
pub fn escape_hidden(text: String) -> String {
    if !text.contains(is_hidden) {
        return text;
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        match is_hidden(c) {
            true => c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| {
                let _infallible = write!(plain, "\\u{unit:04x}");
            }),
            false => plain.push(c),
        }
    }
    plain
}
