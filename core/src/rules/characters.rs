//! What Unicode says that a character is.

use std::borrow::Cow;
use std::sync::LazyLock;

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_script::{Script, UnicodeScript};

use crate::model::memo::{holds, memoized};
use crate::model::text::Property;
pub(crate) use crate::model::text::is_invisible;

/// `set.contains(c)`, which the compiler can fold into a few comparisons if the set is fixed.
#[inline(always)]
pub(crate) fn is_in(set: &str, c: char) -> bool {
    if c.is_ascii() {
        set.bytes().fold(false, |found, byte| found | (byte == c as u8))
    } else {
        set.contains(c)
    }
}

/// The value of a decimal digit of any script.
#[inline]
pub(crate) fn digit(c: char) -> Option<u32> {
    if c.is_ascii() {
        return c.to_digit(10);
    }
    Some(memoized!(c, wide_digit(c).unwrap_or(10)).into()).filter(|&digit| digit < 10)
}

/// Each script's digits are encoded in order from zero, and some scripts' follow another's.
fn wide_digit(c: char) -> Option<u8> {
    let is_decimal = |c: &char| c.general_category() == GeneralCategory::DecimalNumber;
    let below = ('\0'..=c).rev().take_while(is_decimal).count();
    Some((below.checked_sub(1)? % 10) as u8)
}

#[inline]
pub fn is_digit(c: char) -> bool {
    digit(c).is_some()
}

/// Letters, digits, and the accents on them.
#[inline]
pub fn is_word(c: char) -> bool {
    let is_mark = || c.general_category_group() == GeneralCategoryGroup::Mark;
    holds!(c, (c.is_alphanumeric() || is_mark()) && !is_invisible(c))
}

#[inline]
pub(crate) fn is_alphabetic(c: char) -> bool {
    holds!(c, c.is_alphabetic())
}

#[inline]
pub(crate) fn is_alphanumeric(c: char) -> bool {
    holds!(c, c.is_alphanumeric())
}

/// As `str::to_lowercase`, with no copy of a text that it would leave as it is.
pub(crate) fn lowercase(text: &str) -> Cow<'_, str> {
    let changes = |c: char| holds!(c, c.to_lowercase().ne([c]));
    if text.contains(changes) { text.to_lowercase().into() } else { text.into() }
}

#[inline]
pub(crate) fn is_currency(c: char) -> bool {
    c == '$' || !c.is_ascii() && holds!(c, c.general_category() == GeneralCategory::CurrencySymbol)
}

/// The letters of scripts that are written with no space beside a Latin name or a number.
#[inline]
pub(crate) fn is_unspaced(c: char) -> bool {
    use Script::{Han, Hangul, Hiragana, Katakana, Khmer, Lao, Myanmar, Thai};
    let is_of_one =
        || matches!(c.script(), Han | Hiragana | Katakana | Hangul | Thai | Lao | Khmer | Myanmar);
    !c.is_ascii() && holds!(c, is_word(c) && (c == 'ー' || is_of_one()))
}

/// The ASCII character of which `c` is the full-width form, or else `c`.
#[inline]
pub(crate) fn narrow(c: char) -> char {
    match c {
        '！'..='～' => char::from((c as u32 - 0xfee0) as u8),
        _ => c,
    }
}

/// Whether no token goes on through `c`: spaces, brackets, quotation marks, pictures, and the
/// punctuation of lists and of sentences that needs no space after it.
#[inline]
pub(crate) fn separates(c: char) -> bool {
    holds!(
        c,
        c.is_whitespace() || is_in("\",;()[]{}<>`|", c) || !c.is_ascii() && is_wide_separator(c)
    )
}

fn is_wide_separator(c: char) -> bool {
    // Apostrophes are also letters, and U+FFFD stands for one that was lost.
    "—、。，；：！？،؛".contains(c)
        || !"‘’\u{fffd}".contains(c)
            && (encloses(c) || c.general_category() == GeneralCategory::OtherSymbol)
}

/// Brackets and quotation marks that have a side.
pub(crate) fn encloses(c: char) -> bool {
    use GeneralCategory::{
        ClosePunctuation, FinalPunctuation, InitialPunctuation, OpenPunctuation,
    };
    holds!(
        c,
        matches!(
            c.general_category(),
            OpenPunctuation | ClosePunctuation | InitialPunctuation | FinalPunctuation
        )
    )
}

/// The marks that end a sentence or a clause, in any script.
pub(crate) fn is_terminal(c: char) -> bool {
    static TERMINAL: LazyLock<Property> = LazyLock::new(|| Property::named("Terminal_Punctuation"));
    holds!(c, c == '…' || TERMINAL.has(c))
}

/// Full stops and their like, which end a token only if nothing follows them: `a.b` is one.
#[inline]
pub(crate) fn is_stop(c: char) -> bool {
    if narrow(c).is_ascii() {
        return is_in(".:!?", narrow(c));
    }
    holds!(c, c.general_category() == GeneralCategory::OtherPunctuation)
}
