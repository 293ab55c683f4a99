//! What a value means apart from its spelling, and which meanings ground which.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ValueKind;
use super::decimal::Decimal;
use super::measure::Measure;
use crate::rules::characters::{is_alphabetic, is_in};

/// A value found in a text or a field.
#[derive(Clone, Copy, Debug)]
pub struct Mention<'a> {
    pub written: &'a str,
    pub meaning: Meaning<'a>,
    /// A second reading, as of `05/06/2024`.
    pub or: Option<Meaning<'a>>,
    /// False for what may be an ordinary word: it can ground a value, but is never flagged.
    pub stated: bool,
    pub measure: Measure,
}

#[derive(Clone, Copy, Debug)]
pub enum Meaning<'a> {
    Amount(Decimal),
    /// An amount counted in hundredths.
    Cents(Decimal),
    Number(Decimal),
    /// Numbers in a row, such as `1,2` or `1h30m`, each taken by itself.
    Several(&'a str),
    Code(&'a str),
    /// The digits that an identifier is said to end in.
    Ending(&'a str),
    Day {
        year: Option<u16>,
        month: u16,
        day: u16,
    },
    Month {
        year: u16,
        month: u16,
    },
    /// "The 24th", which may be a day of a month that was named elsewhere.
    Ordinal(u16),
    /// Minutes since midnight.
    Time(u16),
}

/// The hash of one fact about a value, so that remembering it takes no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

#[derive(Clone, Copy)]
enum Fact {
    Quantity,
    /// Digits that were seen, but not as a quantity.
    Digits,
    Code,
    Ending,
    /// A telephone number that was seen with a country code, without it.
    National,
    Date,
    /// A day of the year that was seen with some year.
    DayWithYear,
    DayWithoutYear,
    Year,
    AnyYear,
    Month,
    MonthOfYear,
    Ordinal,
    Time,
    Word,
}

impl Fact {
    fn of(self, bytes: &[u8]) -> Key {
        Key(xxh3_64_with_seed(bytes, self as u64))
    }

    fn number(self, number: Decimal) -> Key {
        self.of(&number.to_bytes())
    }

    fn at(self, parts: &[u16]) -> Key {
        self.of(&parts.iter().fold(0u64, |all, &part| all << 16 | u64::from(part)).to_le_bytes())
    }
}

impl Key {
    pub fn word(stem: &str) -> Self {
        Fact::Word.of(stem.as_bytes())
    }
}

impl<'a> Mention<'a> {
    /// A stated value with one reading, no unit and no rounding.
    pub fn new(written: &'a str, meaning: Meaning<'a>) -> Self {
        Self { written, meaning, or: None, stated: true, measure: Measure::default() }
    }

    pub fn kind(&self) -> ValueKind {
        match self.meaning {
            Meaning::Amount(_) | Meaning::Cents(_) => ValueKind::Amount,
            Meaning::Number(_) | Meaning::Several(_) | Meaning::Ordinal(_) => ValueKind::Number,
            Meaning::Code(_) | Meaning::Ending(_) => ValueKind::Identifier,
            Meaning::Day { .. } | Meaning::Month { .. } | Meaning::Time(_) => ValueKind::Date,
        }
    }

    pub(super) fn readings(&self) -> impl Iterator<Item = Meaning<'_>> {
        std::iter::once(self.meaning).chain(self.or)
    }

    /// The value itself, under each reading.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.readings().map(Meaning::key)
    }

    /// Everything that hearing this makes known.
    pub fn teach(&self, learn: &mut impl FnMut(Key)) {
        for reading in self.readings() {
            learn(reading.key());
            reading.implies(learn);
        }
    }

    /// Whether the value is grounded for someone who knows the `known` facts.
    pub(crate) fn follows_from(&self, known: impl Fn(Key) -> bool) -> bool {
        self.readings().any(|reading| known(reading.key()) || reading.follows_from(&known))
    }
}

impl Meaning<'_> {
    #[inline]
    pub(super) fn quantities(self) -> impl Iterator<Item = Decimal> {
        let (one, several) = match self {
            Self::Amount(number) | Self::Number(number) => (Some(number), None),
            Self::Cents(number) => (Some(number.scaled(-2)), None),
            Self::Several(row) => (None, Some(row)),
            _ => (None, None),
        };
        let parts = several.map(|row| row.split(|c: char| !c.is_ascii_digit() && c != '.'));
        let mut parts =
            parts.map(|all| all.filter(|it| !it.is_empty()).filter_map(Decimal::from_json));
        one.into_iter().chain(std::iter::from_fn(move || parts.as_mut()?.next()))
    }

    pub fn key(self) -> Key {
        match self {
            Self::Amount(number) | Self::Number(number) => Fact::Quantity.number(number),
            Self::Cents(number) => Fact::Quantity.number(number.scaled(-2)),
            Self::Several(row) => Fact::Code.of(row.as_bytes()),
            Self::Code(code) | Self::Ending(code) => code_key(code),
            Self::Day { year: Some(year), month, day } => Fact::Date.at(&[year, month, day]),
            Self::Day { year: None, month, day } => Fact::DayWithoutYear.at(&[month, day]),
            Self::Month { year, month } => Fact::MonthOfYear.at(&[year, month]),
            Self::Ordinal(day) => Fact::Ordinal.at(&[day]),
            Self::Time(minute) => Fact::Time.at(&[minute]),
        }
    }

    /// The same day without its year.
    pub(crate) fn looser(self) -> Option<Self> {
        let Self::Day { year: Some(_), month, day } = self else { return None };
        Some(Self::Day { year: None, month, day })
    }

    fn implies(self, learn: &mut impl FnMut(Key)) {
        match self {
            Self::Amount(number) | Self::Number(number) => {
                // Tools leak binary fractions, such as 16.629999999999995.
                if let Some(rounded) = number.rounded() {
                    learn(Fact::Quantity.number(rounded));
                }
            }
            Self::Several(_) => self.quantities().for_each(|n| learn(Fact::Quantity.number(n))),
            Self::Cents(number) => learn(Fact::Digits.number(number)),
            Self::Code(code) | Self::Ending(code) => parts_of_code(code, learn),
            Self::Day { year, month, day } => {
                learn(Fact::Month.at(&[month]));
                if let Some(year) = year {
                    learn(Fact::DayWithYear.at(&[month, day]));
                    learn(Self::Month { year, month }.key());
                    Self::Month { year, month }.implies(learn);
                }
            }
            Self::Month { year, month } => {
                learn(Fact::Month.at(&[month]));
                learn(Fact::Year.at(&[year]));
                learn(Fact::AnyYear.at(&[]));
            }
            Self::Ordinal(_) | Self::Time(_) => {}
        }
    }

    fn follows_from(self, known: &impl Fn(Key) -> bool) -> bool {
        match self {
            Self::Number(number) => {
                known(Fact::Digits.number(number))
                    || number.to_u16().is_some_and(|year| known(Fact::Year.at(&[year])))
            }
            Self::Several(_) => self.quantities().all(|n| known(Fact::Quantity.number(n))),
            Self::Code(code) => {
                let is_known =
                    |n| known(Fact::Quantity.number(n)) || known(Fact::National.number(n));
                whole_number(code).is_some_and(is_known)
                    || national_numbers(code).any(|n| known(Fact::Digits.number(n)))
            }
            Self::Ending(digits) => {
                known(Fact::Ending.of(digits.as_bytes())) || Self::Code(digits).follows_from(known)
            }
            Self::Day { year, month, day } => {
                let with_year = known(Fact::DayWithYear.at(&[month, day]));
                let without_year = known(Fact::DayWithoutYear.at(&[month, day]))
                    || known(Fact::Ordinal.at(&[day])) && known(Fact::Month.at(&[month]));
                let Some(year) = year else { return with_year || without_year };
                // The model may supply a year that was left out, unless the run knows better.
                let plausible = known(Fact::Year.at(&[year])) || !known(Fact::AnyYear.at(&[]));
                without_year && !with_year && plausible
            }
            _ => false,
        }
    }
}

/// The number that a code is, if it is only digits and their separators.
fn whole_number(code: &str) -> Option<Decimal> {
    let plain = code.bytes().all(|b| b.is_ascii_digit() || b" -()+".contains(&b));
    let first = code.bytes().find(u8::is_ascii_digit);
    (plain && first.is_some_and(|b| b != b'0')).then(|| Decimal::from_parts(code, ""))?
}

fn code_key(code: &str) -> Key {
    if let Some(number) = whole_number(code) {
        return Fact::Digits.number(number);
    }
    // With no branch, vector instructions show that there is nothing to fold, as in a hash.
    if code
        .bytes()
        .fold(true, |all, byte| all & (byte.is_ascii_digit() | byte.is_ascii_lowercase()))
    {
        return Fact::Code.of(code.as_bytes());
    }
    let scheme = code.as_bytes().windows(3).position(|three| three == b"://");
    let code = &code[scheme.map_or(0, |at| at + 3)..];
    let code = code.strip_prefix("www.").unwrap_or(code).trim_end_matches('/');
    let dropped = if code.contains(is_alphabetic) { " " } else { " -()+" };
    let mut short = [0; 64];
    let Some(short) = short.get_mut(..code.len()).filter(|_| code.is_ascii()) else {
        let folded = caseless::default_case_fold_str(code);
        return Fact::Code.of(folded.replace(|c| is_in(dropped, c), "").as_bytes());
    };
    let mut len = 0;
    for byte in
        code.bytes().filter(|&byte| byte.is_ascii_alphanumeric() || !is_in(dropped, byte.into()))
    {
        short[len] = byte.to_ascii_lowercase();
        len += 1;
    }
    Fact::Code.of(&short[..len])
}

/// People name a thing by a part of its identifier: the order in a URL, the digits of a card.
fn parts_of_code(code: &str, learn: &mut impl FnMut(Key)) {
    const PATH: [char; 8] = ['/', '?', '&', '=', '#', ':', '@', '.'];
    if code.contains(PATH) {
        code.split(PATH).filter(|part| part.len() > 2).for_each(|part| learn(code_key(part)));
        let page = code.split(['?', '#']).next().unwrap_or(code);
        learn(code_key(page));
        page.split(['/', '@']).filter(|part| part.len() > 2).for_each(|part| learn(code_key(part)));
    }
    for run in code.split(|c: char| !c.is_ascii_digit()).filter(|run| run.len() > 2) {
        learn(code_key(run));
    }
    national_numbers(code).for_each(|number| learn(Fact::National.number(number)));
    short_names(code).for_each(|name| learn(code_key(name)));
    let mut ending = [0; 6];
    let digits = code.bytes().rev().filter(u8::is_ascii_digit);
    for (start, digit) in (0..ending.len()).rev().zip(digits) {
        ending[start] = digit;
        learn(Fact::Ending.of(&ending[start..]));
    }
}

/// What is left of `+1 415 555 0134` after its country code, which has one to three digits.
fn national_numbers(code: &str) -> impl Iterator<Item = Decimal> {
    code.strip_prefix('+').into_iter().flat_map(|digits| {
        let lengths = digits.find([' ', '-']).map_or(1..=3, |length| length..=length);
        lengths.filter_map(|length| Decimal::from_parts(digits.get(length..)?, ""))
    })
}

/// The leading segments of a name, its generated segments, and the abbreviations of a hash.
fn short_names(code: &str) -> impl Iterator<Item = &str> {
    const LONGEST: usize = 128;
    const SHORTEST_HASH: usize = 7;
    let has_letter = |text: &str| text.contains(char::is_alphabetic);
    let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let code = if code.len() <= LONGEST && has_letter(code) { code } else { "" };
    let leading = code.match_indices(['-', '_', '.']).map(|(at, _)| &code[..at]);
    // The zone `us-east-1a` is in the region `us-east-1`.
    let region = matches!(code.as_bytes(), [.., b'-', b'0'..=b'9', b'a'..=b'z'])
        .then(|| &code[..code.len() - 1]);
    let segments = code.split(|c: char| !c.is_alphanumeric()).filter(move |s| has_letter(s));
    let generated = segments.clone().filter(move |s| s.len() > 4 && s.len() < code.len());
    // A short code in capitals, such as `A12345678`, is a serial number that only looks like hex.
    let hashes = segments
        .filter(|s| s.bytes().all(|b| b.is_ascii_hexdigit()))
        .filter(|s| s.len() >= 32 || !s.contains(char::is_uppercase));
    let abbreviations = hashes.flat_map(|hash| (SHORTEST_HASH..hash.len()).map(|len| &hash[..len]));
    leading.chain(generated).filter(move |name| has_digit(name)).chain(region).chain(abbreviations)
}
