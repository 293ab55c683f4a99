//! The numbers that stand whole in a text, and have only one reading (rule 11).

use std::ops::Range;

use super::characters::{is_currency, is_digit, is_word, lowercase};
use super::edges::{PLAIN, ways_to_end, ways_to_start};
use super::numeral::words::{first_word, is_space, last_word, past_gap};
use super::numeral::{Doubt, Numeral, is_code};
use crate::model::value::Scientific;
use crate::rules::word_lists::listed;

/// How large numbers are named in languages whose endings the reader does not know.
const MAGNITUDES: [&str; 21] = [
    "million",
    "milion",
    "miljo",
    "milyo",
    "milliar",
    "miliar",
    "miljar",
    "milyar",
    "billion",
    "bilion",
    "biljo",
    "tisí",
    "tusen",
    "tusin",
    "tuhat",
    "tysi",
    "миллион",
    "миллиард",
    "мільйон",
    "мільярд",
    "тисяч",
];

/// What joins the ends of a range, of which only the second may have the multiplier.
const JOINTS: &str = "or to and bis oder und ou à et o a y";

/// More numbers than this in a row are taken as one, so that they need not all be held.
const LONGEST_ROW: usize = 4096;

/// A stretch of text that is one number or one code, of which no part is a value.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stretch {
    pub span: Range<usize>,
    /// It starts a token, so it is not the end of a name such as `web-12`.
    pub is_open: bool,
    /// A tool that is handed these very characters could take them for the wrong number.
    pub is_doubtful: bool,
    pub value: Option<Scientific>,
}

/// A number, and the ways in which a token can start and end with it.
struct Placed<'a> {
    numeral: Numeral<'a>,
    starts: u8,
    ends: u8,
    /// A token ends where it and its currency do.
    is_closed: bool,
}

/// Visits the stretches of `text` in order. They never overlap, and what lies on another line bears on none.
pub(super) fn stretches(text: &str, visit: &mut dyn FnMut(Stretch)) {
    let mut row: Vec<Placed> = Vec::new();
    for numeral in Numeral::all(text) {
        let next = Placed::of(text, numeral);
        if row.last().is_some_and(|last| !last.is_beside(text, &next)) {
            close(text, &row, visit);
            row.clear();
        }
        row.truncate(LONGEST_ROW);
        row.push(next);
    }
    close(text, &row, visit);
}

/// Takes a row of numbers as one if it may be: `06 12 34 56 78`, `+1 415 5550134`,
/// `4111 1111 1111 1111`, `2 lakh 50 thousand`.
fn close(text: &str, row: &[Placed], visit: &mut dyn FnMut(Stretch)) {
    let numerals = || row.iter().map(|placed| &placed.numeral);
    if let [first, .., last] = row
        && (row.len() > LONGEST_ROW
            || matches!(first.numeral.sign, Some((_, false)))
            || numerals().any(|numeral| is_code(numeral.figure))
            || numerals().filter(|numeral| numeral.figure.len() == 4).count() > 2
            || numerals().rev().skip(1).any(is_multiplied))
    {
        let span = first.numeral.core.start..last.numeral.core.end;
        return visit(Stretch { span, is_open: true, is_doubtful: false, value: None });
    }
    row.iter().for_each(|placed| visit(placed.alone(text)));
}

impl<'a> Placed<'a> {
    #[inline]
    fn of(text: &str, numeral: Numeral<'a>) -> Self {
        let Numeral { core, span, sign, .. } = &numeral;
        // A currency may be a token of its own, but a sign never is.
        let [inner, outer] =
            [core, span].map(|it| sign.map_or(it.start, |(at, _)| at.min(it.start)));
        let first = ways_to_start(text, outer);
        let last = ways_to_end(text, span.end);
        let starts = if inner == outer { first } else { first | ways_to_start(text, inner) };
        let ends = if core.end == span.end { last } else { last | ways_to_end(text, core.end) };
        Self { numeral, starts, ends, is_closed: last & PLAIN != 0 }
    }

    fn is_open(&self) -> bool {
        self.starts & PLAIN != 0
    }

    /// Whether the two stand in a row, with nothing but a space between.
    fn is_beside(&self, text: &str, next: &Self) -> bool {
        let gap = &text[self.numeral.core.end..next.numeral.core.start];
        gap.strip_prefix(is_space).unwrap_or(gap).is_empty()
            && self.is_open()
            && (is_multiplied(&self.numeral) || next.is_closed)
    }

    fn alone(&self, text: &str) -> Stretch {
        let (numeral, is_whole) = (&self.numeral, self.starts & self.ends != 0);
        // Nobody asks about one that is no token, as most in an identifier are not.
        let is_altered = (is_whole || numeral.sign.is_some()) && is_altered(text, numeral);
        let is_sound =
            is_whole && numeral.doubt.is_none() && !is_altered && !is_code(numeral.figure);
        let value = is_sound.then(|| numeral.value(numeral.exponent)).flatten();
        let is_doubtful = is_altered || matches!(numeral.doubt, Some(Doubt::Mark(_)));
        Stretch { span: numeral.core.clone(), is_open: self.is_open(), is_doubtful, value }
    }
}

fn is_multiplied(numeral: &Numeral) -> bool {
    numeral.figure.len() != numeral.core.len()
}

/// Whether words beside it change its value in a way that is not worked out: `minus 5`, `2 dozen`,
/// `1 1/2`, `2 or 3 million`.
fn is_altered(text: &str, numeral: &Numeral) -> bool {
    let before = text[..numeral.span.start].trim_end_matches(is_space);
    let after = past_gap(&text[numeral.core.end..]);
    let word = lowercase(first_word(after));
    let is_fraction = match after.as_bytes() {
        [b'1'..=b'7', b'/', b'2'..=b'8', ..] => !after[3..].starts_with(|c| is_word(c) || c == '/'),
        _ => after.starts_with(|c: char| c.is_numeric() && !is_digit(c)),
    };
    let shares_a_multiplier = || {
        let next = after[first_word(after).len()..].trim_start_matches(is_space);
        let figure = next.trim_start_matches(is_currency);
        listed!(JOINTS, &word)
            && figure.starts_with(is_digit)
            && is_multiplied(&Numeral::read(next, 0, next.len() - figure.len()))
    };
    is_fraction
        || !is_multiplied(numeral) && shares_a_multiplier()
        || after.starts_with("and a half")
        || listed!("dozen grand", &word)
        || word.len() > 3 && MAGNITUDES.iter().any(|stem| word.starts_with(stem))
        || listed!("minus negative", last_word(before))
        || before.ends_with('−') && numeral.sign.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_past_the_limit_of_a_number_has_no_value() {
        for (lead, most) in [("", 4094), ("-", 4093), ("0.", 4090)] {
            let has_value = |digits| {
                let mut has = false;
                stretches(&(lead.to_owned() + &"7".repeat(digits)), &mut |it| {
                    has = it.value.is_some()
                });
                has
            };
            assert!(has_value(most) && !has_value(most + 1), "{lead}");
        }
    }

    #[test]
    fn each_line_can_be_read_alone() {
        let pieces = Vec::from_iter(
            "1|05|500|4111| |\n|\n|.|,|-|+|$|€|k|million|or|minus|**|*|=|a|\\|/|'|#|USD".split('|'),
        );
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text = String::from_iter((0..8).map(|_| pieces[random.usize(..pieces.len())]));
            let (mut whole, mut by_line) = (Vec::new(), Vec::new());
            stretches(&text, &mut |it| whole.push(it));
            for line in text.split('\n') {
                let start = line.as_ptr().addr() - text.as_ptr().addr();
                stretches(line, &mut |it| {
                    by_line
                        .push(Stretch { span: start + it.span.start..start + it.span.end, ..it });
                });
            }
            assert_eq!(by_line, whole, "{text:?}");
        }
    }
}
