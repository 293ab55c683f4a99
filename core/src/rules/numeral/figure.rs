//! Digits, and the marks that group them or set off their fraction.

use std::net::Ipv4Addr;

use super::words::is_space;
use crate::rules::characters::{is_digit, narrow};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
    /// The ordinary space, which also stands between two numbers.
    Space,
    /// `，`, which also stands between two clauses, and never before a fraction.
    WideComma,
    /// Apostrophes, narrow and no-break spaces, and the Arabic mark, which only ever group.
    Group,
}

impl Mark {
    #[inline]
    fn of(c: char) -> Option<Self> {
        match c {
            ',' => Some(Self::Comma),
            '，' => Some(Self::WideComma),
            ' ' | '\u{3000}' => Some(Self::Space),
            '\'' | '’' | '٬' => Some(Self::Group),
            _ if narrow(c) == '.' || c == '٫' => Some(Self::Point),
            _ => is_space(c).then_some(Self::Group),
        }
    }
}

/// The longest well-formed figure at the start of a text.
pub(super) struct Figure {
    pub len: usize,
    /// The mark between its groups, and how often it occurs.
    pub groups: Option<(Mark, usize)>,
    /// The mark before its fraction, and the number of digits after it.
    pub fraction: Option<(Mark, usize)>,
}

/// A run of digits and the mark before it.
#[derive(Clone, Copy)]
struct Step {
    mark: Mark,
    digits: usize,
    end: usize,
}

/// How many digits start at `at`, and where they end.
#[inline]
fn digits(text: &str, at: usize) -> (usize, usize) {
    let digits = text[at..].chars().take_while(|&c| is_digit(c));
    digits.fold((0, at), |(count, end), c| (count + 1, end + c.len_utf8()))
}

#[inline]
fn step(text: &str, at: usize) -> Option<Step> {
    let c = text[at..].chars().next()?;
    let mark = Mark::of(c)?;
    let (digits, end) = digits(text, at + c.len_utf8());
    (digits > 0).then_some(Step { mark, digits, end })
}

impl Figure {
    /// In a `row` of values that commas divide, no comma is part of a figure.
    pub(super) fn read(text: &str, row: bool, padded: bool) -> Self {
        let (first, end) = digits(text, 0);
        let step = |at| step(text, at).filter(|step| !(row && step.mark == Mark::Comma));
        let mut figure = Self { len: end, groups: None, fraction: None };
        let Some(second) = step(end) else { return figure };
        if (1..=3).contains(&first) && !padded {
            // Twelve groups are more than any quantity has, and a longer row is read afresh.
            let mut next = Some(second);
            for count in 1..=12 {
                let Some(Step { mark, digits, end }) = next.filter(|it| it.mark == second.mark)
                else {
                    break;
                };
                match digits {
                    3 => (figure.len, figure.groups) = (end, Some((mark, count))),
                    // In India, pairs come before the last three: `1,23,456`.
                    2 if mark == Mark::Comma && first < 3 && figure.groups.is_none() => {}
                    _ => break,
                }
                next = step(end);
            }
        }
        if figure.groups == Some((Mark::Point, 3)) && text[..figure.len].parse::<Ipv4Addr>().is_ok()
        {
            (figure.len, figure.groups) = (end, None);
        }
        let next = if figure.len == end { Some(second) } else { step(figure.len) };
        let fraction = next.filter(|next| match next.mark {
            _ if figure.groups.is_some_and(|(mark, _)| mark == next.mark) => false,
            Mark::Point => true,
            // `1,2,3` is a list.
            Mark::Comma => step(next.end).is_none_or(|last| last.mark != Mark::Comma),
            _ => false,
        });
        if let Some(Step { mark, digits, end }) = fraction {
            (figure.len, figure.fraction) = (end, Some((mark, digits)));
        }
        figure
    }
}
