//! Dates and times of day.

use super::Scanner;
use super::cursor::Cursor;
use super::unit::unit;
use crate::grounding::meaning::Meaning;
use crate::rules::characters::is_in;
use crate::rules::numeral::Currency;
use crate::rules::word_lists::listed;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
pub(super) const ORDINALS: [&str; 4] = ["st", "nd", "rd", "th"];

/// What one spelling of a date or a time holds.
enum DateMatch {
    One(Meaning<'static>),
    Either(Meaning<'static>, Meaning<'static>),
    Range(Meaning<'static>, Meaning<'static>),
}

impl Scanner<'_, '_> {
    pub(super) fn date_or_time(&mut self, start: usize) -> Option<usize> {
        let mut here = self.at(start);
        if !here.rest().starts_with(|c: char| c.is_ascii_digit()) {
            return self.dated(start, month_first);
        }
        // A month's name has no mark of a value, so the scan may have passed over it.
        let before = here.before();
        let (month, name) =
            self.at(before.strip_suffix(". ").map_or(start, str::len)).previous_word();
        if name.len() >= 3
            && (self.done..start).contains(&month.at)
            && let Some(end) = self.dated(month.at, month_first)
        {
            return Some(end);
        }
        // Only these can follow the first digits of a date or a time, and most figures have none.
        here.digits();
        let goes_on = match here.bytes() {
            [b' ', next, ..] => !next.is_ascii_digit(),
            [b':', rest @ ..] => matches!(rest, [b'0'..=b'9', b'0'..=b'9', ..]),
            [next, ..] => {
                !next.is_ascii() || next.is_ascii_alphabetic() || is_in("./-", char::from(*next))
            }
            [] => false,
        };
        if !goes_on {
            return None;
        }
        if let Some(mut end) = self.dated(start, year_first) {
            if self.at(end).eat(&["T"]).is_some() {
                end = self.dated(end + 1, time).unwrap_or(end);
            }
            return Some(end);
        }
        self.dated(start, time)
            .or_else(|| self.dated(start, day_first))
            .or_else(|| self.dated(start, year_last))
    }

    #[inline(always)]
    fn dated(
        &mut self,
        start: usize,
        read: impl Fn(&mut Cursor) -> Option<DateMatch>,
    ) -> Option<usize> {
        let mut cursor = self.at(start);
        let found = read(&mut cursor)?;
        let span = start..cursor.at;
        match found {
            DateMatch::One(only) => self.emit(span, only, None, true),
            DateMatch::Either(one, other) => self.emit(span, one, Some(other), true),
            DateMatch::Range(first, last) => {
                self.emit(span.clone(), first, None, true);
                self.emit(span, last, None, true);
            }
        }
        Some(cursor.at)
    }
}

fn date(year: Option<u16>, month: u16, day: u16) -> Option<Meaning<'static>> {
    let valid = (1..=12).contains(&month) && (1..=31).contains(&day);
    valid.then_some(Meaning::Day { year, month, day })
}

fn days(year: Option<u16>, month: u16, first: u16, last: Option<u16>) -> Option<DateMatch> {
    let first = date(year, month, first)?;
    Some(match last {
        Some(last) => DateMatch::Range(first, date(year, month, last)?),
        None => DateMatch::One(first),
    })
}

fn month(c: &mut Cursor) -> Option<u16> {
    let word = Some(c.letters()).filter(|word| word.len() >= 3)?;
    let abbreviates = |name: &str| {
        (word.len() == 3 || word.len() == name.len() || word.eq_ignore_ascii_case("sept"))
            && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    (1..).zip(MONTHS).find(|(_, name)| abbreviates(name)).map(|(number, _)| number)
}

fn year(c: &mut Cursor) -> Option<u16> {
    c.integer(4..=4).filter(|year| (1800..2200).contains(year))
}

/// Whether the digits just read go on to be a time, a longer number or an amount.
fn runs_on(c: Cursor) -> bool {
    matches!(c.rest().as_bytes(), [b':' | b'.', b'0'..=b'9', ..] | [b'%', ..])
        || meridiem(&mut { c }).is_some()
        || Currency::after(c.rest()).is_some()
}

fn day(c: &mut Cursor) -> Option<u16> {
    let day = c.integer(1..=2)?;
    c.eat(&ORDINALS);
    (c.ends_word() && !runs_on(*c)).then_some(day)
}

fn last_day(c: &mut Cursor, first: u16) -> Option<u16> {
    c.attempt(|c| {
        c.eat(&["-", "–", " - ", " – ", " to ", " through ", " until ", " and ", " or ", " & "])?;
        c.eat(&["the "]);
        day(c).filter(|last| (first + 1..=31).contains(last))
    })
}

fn trailing_year(c: &mut Cursor) -> Option<u16> {
    c.attempt(|c| {
        c.eat(&[", ", " of ", " ", ",", "-", "/", ". "])?;
        year(c).filter(|_| c.ends_word() && !runs_on(*c))
    })
}

/// `May 22`, `May 22nd-24th, 2024`, `May 2024`.
fn month_first(c: &mut Cursor) -> Option<DateMatch> {
    let month = month(c)?;
    if let Some(year) = trailing_year(c) {
        return c.ends_token().then_some(DateMatch::One(Meaning::Month { year, month }));
    }
    c.eat(&[" the ", ". ", " ", "-"])?;
    let first = day(c)?;
    let last = last_day(c, first);
    days(trailing_year(c), month, first, last)
}

/// `22nd of May 2024`, `22-24 May`, `22-May-2024`.
fn day_first(c: &mut Cursor) -> Option<DateMatch> {
    let first = day(c)?;
    let last = last_day(c, first);
    let after_digit = c.before().ends_with(|c: char| c.is_ascii_digit());
    let gap = c.eat(&[" of ", " ", "-", "/"])?;
    let may_be_a_verb = c.rest().starts_with("may ") && gap == " " && after_digit;
    let month = month(c).filter(|_| c.ends_word())?;
    let year = trailing_year(c);
    // In "2 May 22" the day is the one after the month.
    let mut ahead = *c;
    let day_follows = gap == " " && ahead.eat(&[" "]).and_then(|_| day(&mut ahead)).is_some();
    if year.is_none() && (day_follows || may_be_a_verb) {
        return None;
    }
    days(year, month, first, last)
}

/// `2024-05-22`, `2024/5/22`, `2024年5月22日`, `2024-05`.
fn year_first(c: &mut Cursor) -> Option<DateMatch> {
    let year = year(c)?;
    let separator = c.eat(&["-", "/", ".", "年"])?;
    let padded = c.integer(2..=2);
    let month = padded.or_else(|| c.integer(1..=1))?;
    if c.eat(&[separator, "月"]).is_none() {
        let valid = separator == "-" && padded.is_some() && (1..=12).contains(&month);
        return (valid && c.ends_token()).then_some(DateMatch::One(Meaning::Month { year, month }));
    }
    let day = c.integer(1..=2)?;
    c.eat(&["日"]);
    let timed = matches!(c.rest().as_bytes(), [b'T' | b't', _, _, b':', ..]);
    (timed || c.ends_token()).then(|| days(Some(year), month, day, None))?
}

/// `05/22/2024`, `22.05.2024`, `5/22/24`, `on 5/22`.
fn year_last(c: &mut Cursor) -> Option<DateMatch> {
    let start = *c;
    let first = c.integer(1..=2)?;
    let separator = c.eat(&["/", "-", "."])?;
    let second = c.integer(1..=2)?;
    let year = if c.eat(&[separator]).is_some() {
        let short = |c: &mut Cursor| c.integer(2..=2).filter(|_| separator == "/");
        let century = |year| if year < 70 { 2000 + year } else { 1900 + year };
        Some(c.attempt(year).or_else(|| short(c).map(century))?)
    } else {
        // Otherwise it is as likely a fraction.
        let cued = listed!("on by from until before after for date due", start.previous_word().1);
        (separator == "/" && (cued || c.at - start.at == "05/22".len())).then_some(None)?
    };
    if !c.ends_token() || start.before().ends_with('$') {
        return None;
    }
    match (date(year, first, second), date(year, second, first)) {
        (Some(one), Some(other)) => Some(DateMatch::Either(one, other)),
        (one, other) => one.or(other).map(DateMatch::One),
    }
}

/// The hours that `am` or `pm` adds.
fn meridiem(c: &mut Cursor) -> Option<u16> {
    c.attempt(|c| {
        c.eat(&[" "]);
        let word = c.eat(&["am", "a.m.", "a.m", "pm", "p.m.", "p.m"]).filter(|_| c.ends_word())?;
        Some(if word.starts_with('p') { 12 } else { 0 })
    })
}

/// The minutes of `15h30`, `15 h 30`, `15時30分` or `15.30 Uhr`.
fn minutes_abroad(c: &mut Cursor) -> Option<u16> {
    c.attempt(|c| {
        let mark = c.eat(&["h", " h ", "時", "."])?;
        let minute = c.integer(2..=2).filter(|&minute| minute < 60)?;
        let named = c.eat(&[" Uhr", "分"]).is_some();
        // `1 h 30 min` is a length of time.
        (c.ends_word() && (named || mark != ".") && unit(&mut { *c }).is_none()).then_some(minute)
    })
}

/// `3pm`, `3:00 p.m.`, `15:00:00.123+02:00`. Seconds and zones are read, and not compared.
fn time(c: &mut Cursor) -> Option<DateMatch> {
    let padded = c.rest().starts_with('0');
    let sixtieths = |c: &mut Cursor| {
        c.attempt(|c| c.eat(&[":"]).and_then(|_| c.integer(2..=2)).filter(|&n| n < 60))
    };
    let hour = c.integer(1..=2).filter(|&hour| hour <= 24)?;
    let minute = sixtieths(c).or_else(|| minutes_abroad(c));
    let seconds = sixtieths(c).is_some();
    if seconds {
        c.attempt(|c| c.eat(&[".", ","]).filter(|_| !c.digits().is_empty()));
        c.attempt(|c| {
            c.eat(&["+", "-"])?;
            c.integer(1..=4)?;
            sixtieths(c);
            (!c.rest().starts_with(':')).then_some(())
        });
    }
    let at = |hour: u16| Meaning::Time(hour % 24 * 60 + minute.unwrap_or(0));
    if let Some(added) = meridiem(c) {
        return Some(DateMatch::One(at(if hour > 12 { hour } else { hour % 12 + added })));
    }
    minute?;
    c.attempt(|c| c.eat(&["Z", "+1", "h"]).filter(|_| c.ends_word()));
    let certain = padded || seconds || hour > 12;
    Some(if certain {
        DateMatch::One(at(hour))
    } else {
        DateMatch::Either(at(hour), at(hour + 12))
    })
}
