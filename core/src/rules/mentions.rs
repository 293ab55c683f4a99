//! Whether a tool could have got a value from the model's own arguments (rule 11).
//!
//! Doubt counts for the echo, so this is as generous as [`tokens`](super::tokens) is strict.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::automaton::{Anywhere, Automaton, Found};
use super::characters::{is_unspaced, is_word};
use super::links::{CLEARTEXT, HOST};
use super::numeral::{Doubt, Numeral};
use super::spelling::{percent_decoded, plain};
use super::tokens::Wanted;
use crate::model::value::{Scientific, Step};
use crate::model::{Number, Value};

/// The ways in which a tool that echoed, trimmed, re-cased, reformatted, decoded, cut up or put
/// together the keys and values of its arguments could have produced each of some values.
pub(crate) struct Echoes {
    /// For each value.
    ways: Vec<Vec<Way>>,
    /// With their numbers.
    pieces: HashMap<Piece<'static>, usize>,
    /// What to find among a text's letters and digits, and in the text itself.
    squeezed: Automaton,
    marks: Automaton,
    has_sizes: bool,
}

enum Way {
    /// Each of these pieces is somewhere.
    Pieces(Vec<usize>),
    Squeezed(usize),
    Marks(usize),
}

#[derive(PartialEq, Eq, Hash)]
enum Piece<'a> {
    Part(Cow<'a, str>),
    /// All of one text's letters and digits.
    Squeezed(String),
    /// Some reading of a number has this size.
    Size(Scientific),
    Any,
}

/// What one call's arguments hold of the [`Echoes`].
#[derive(Default)]
pub(crate) struct Mentions {
    pieces: HashSet<usize>,
    squeezed: Found,
    marks: Found,
}

impl Echoes {
    pub fn of(values: &[Option<&Wanted<'_>>]) -> Self {
        let (mut pieces, mut squeezed, mut marks) = (HashMap::default(), Vec::new(), Vec::new());
        let mut all_of = |all: Vec<Piece<'static>>| {
            let number = |piece| {
                let next = pieces.len();
                *pieces.entry(piece).or_insert(next)
            };
            Way::Pieces(all.into_iter().map(number).collect())
        };
        let ways_of = |wanted: &Option<&Wanted<'_>>| {
            let mut ways = Vec::new();
            for form in wanted.map(forms).unwrap_or_default() {
                let sizes = own_sizes(&form).into_iter().map(Piece::Size);
                ways.extend(sizes.map(|size| all_of(vec![size])));
                let own = own_parts(&form);
                if form.trim().is_empty() {
                    ways.push(all_of(vec![Piece::Any]));
                } else if own.is_empty() {
                    ways.push(Way::Marks(marks.len()));
                    marks.push(form.trim().to_owned());
                } else {
                    let parts =
                        needed(&own).into_iter().map(|it| Piece::Part(it.to_owned().into()));
                    ways.push(all_of(parts.collect()));
                    // A few characters are inside a longer word or number by chance.
                    let joined = own.concat();
                    let shortest = if joined.bytes().all(|b| b.is_ascii_digit()) { 5 } else { 4 };
                    if joined.len() < shortest {
                        ways.push(all_of(vec![Piece::Squeezed(joined)]));
                    } else {
                        ways.push(Way::Squeezed(squeezed.len()));
                        squeezed.push(joined);
                    }
                }
            }
            ways
        };
        Self {
            ways: values.iter().map(ways_of).collect(),
            has_sizes: pieces.keys().any(|piece| matches!(piece, Piece::Size(_))),
            pieces,
            squeezed: Automaton::new(&squeezed),
            marks: Automaton::new(&marks),
        }
    }

    pub fn find_in(&self, written: &Value) -> Mentions {
        let mut found = Mentions::default();
        for text in texts(written) {
            let squeezed = squeezed(&text);
            self.squeezed.find(&squeezed, &Anywhere, &mut found.squeezed);
            self.marks.find(&text, &Anywhere, &mut found.marks);
            let sizes = self.has_sizes.then(|| sizes(&text)).into_iter().flatten();
            let pieces = parts(&text)
                .map(|part| Piece::Part(part.trim_start_matches('0').into()))
                .chain(sizes.map(Piece::Size))
                .chain([Piece::Squeezed(squeezed), Piece::Any]);
            found.pieces.extend(pieces.filter_map(|piece| self.pieces.get(&piece).copied()));
        }
        found
    }

    /// Whether the arguments mention the value with this number.
    pub fn is_in(&self, found: &Mentions, number: usize) -> bool {
        self.ways[number].iter().any(|way| match way {
            Way::Pieces(all) => all.iter().all(|piece| found.pieces.contains(piece)),
            Way::Squeezed(pattern) => self.squeezed.has(&found.squeezed, *pattern),
            Way::Marks(pattern) => self.marks.has(&found.marks, *pattern),
        })
    }
}

/// What an index keeps of arguments, to find those that may mention a value without reading all.
#[derive(PartialEq, Eq, Hash)]
pub enum Trace {
    Letters([u8; 4]),
    Part(String),
    Size(Scientific),
    Mark(char),
    Any,
}

/// `None` if there are more than `most`.
pub(super) fn traces(written: &Value, most: usize) -> Option<HashSet<Trace>> {
    let mut traces = HashSet::default();
    for text in texts(written) {
        let squeezed = squeezed(&text);
        let all = letters(&squeezed)
            .chain(parts(&text).map(|part| Trace::Part(part.trim_start_matches('0').into())))
            .chain(sizes(&text).map(Trace::Size))
            .chain(text.chars().filter(|&c| !is_word(c)).map(Trace::Mark))
            .chain([Trace::Any]);
        for trace in all {
            if traces.insert(trace) && traces.len() > most {
                return None;
            }
        }
    }
    Some(traces)
}

/// Whatever mentions `wanted` has all the traces of one of these lists.
pub(super) fn clues(wanted: &Wanted<'_>) -> Vec<Vec<Trace>> {
    let mut clues = Vec::new();
    for wanted in forms(wanted) {
        let own = own_parts(&wanted);
        if own.is_empty() {
            let marks = wanted.trim().chars().filter(|&c| !is_word(c)).map(Trace::Mark);
            clues.push(marks.chain([Trace::Any]).collect());
        } else {
            clues.push(letters(&own.concat()).collect());
            clues.push(needed(&own).into_iter().map(|part| Trace::Part(part.into())).collect());
        }
        clues.extend(own_sizes(&wanted).into_iter().map(|size| vec![Trace::Size(size)]));
    }
    clues
}

/// Every four bytes in a row, or all of a shorter text.
fn letters(text: &str) -> impl Iterator<Item = Trace> {
    let byte = |at: usize| text.as_bytes().get(at).copied().unwrap_or(0);
    (0..=text.len().saturating_sub(4))
        .map(move |start| Trace::Letters(std::array::from_fn(|at| byte(start + at))))
}

fn forms(wanted: &Wanted<'_>) -> Vec<String> {
    let wanted = match wanted {
        Wanted::Text(text) => text,
        Wanted::Number(number) => number.as_str(),
        Wanted::Link(link) => {
            link.strip_prefix(CLEARTEXT).or(link.strip_prefix(HOST)).unwrap_or(link)
        }
    };
    let mut forms = vec![plain(wanted), plain(&decoded(wanted))];
    forms.dedup();
    forms
}

/// Each key and scalar, as written and decoded.
fn texts(written: &Value) -> Vec<String> {
    let mut keys = HashSet::default();
    let mut texts = Vec::new();
    written.leaves(&mut |steps, leaf| {
        // The keys above one that was seen were seen with it, and a long one is not read again.
        let above = steps.iter().rev().filter_map(Step::key);
        let new = above.take_while(|key| keys.insert(key.as_ptr().addr()) || key.is_empty());
        for text in leaf.scalar_text().into_iter().chain(new) {
            texts.push(plain(text));
            if text.contains(['%', '&', '\\']) {
                texts.push(plain(&decoded(text)));
            }
        }
    });
    texts
}

/// Undoes the escapes of URLs, HTML and JSON, even where one is wrapped in another.
fn decoded(text: &str) -> String {
    (0..3).fold(text.to_owned(), |text, _| {
        let escapes =
            [("&#x", 16, 6), ("&#X", 16, 6), ("&#", 10, 7), ("\\u", 16, 4), ("\\x", 16, 2)];
        let text = ["\\n", "\\r", "\\t"].iter().fold(text, |text, gap| text.replace(gap, " "));
        escapes.into_iter().fold(percent_decoded(&text), |text, escape| unescaped(&text, escape))
    })
}

fn unescaped(text: &str, (start, radix, most): (&str, u32, usize)) -> String {
    let mut pieces = text.split(start);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (code, rest) =
            piece.split_at(piece.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        text.extend(u32::from_str_radix(code, radix).ok().and_then(char::from_u32));
        text.push_str(rest.strip_prefix(';').unwrap_or(rest));
    }
    text
}

/// Without those that a tool may add to an address.
fn own_parts(wanted: &str) -> Vec<&str> {
    parts(wanted).filter(|part| !["http", "https", "www", "mailto"].contains(part)).collect()
}

/// Without the zeros that formatting adds: `2024-05-22T00:00`.
fn needed<'a>(parts: &[&'a str]) -> HashSet<&'a str> {
    let mut needed: HashSet<&str> = parts.iter().map(|part| part.trim_start_matches('0')).collect();
    if needed.len() > 1 {
        needed.remove("");
    }
    needed
}

fn squeezed(text: &str) -> String {
    text.replace(|c| !is_word(c), "")
}

/// The runs of letters and the runs of digits. A script without spaces is taken letter by letter.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let letters = text.split(|c: char| !is_word(c) || c.is_ascii_digit() || is_unspaced(c));
    let mut runs: Vec<&str> = letters
        .chain(text.split(|c: char| !c.is_ascii_digit()))
        .chain(text.matches(is_unspaced))
        .filter(|run| !run.is_empty())
        .collect();
    runs.sort_by_key(|run| run.as_ptr());
    runs.into_iter()
}

fn own_sizes(wanted: &str) -> Vec<Scientific> {
    let is_number = Number::parse(wanted).is_some()
        || Numeral::all(wanted).next().is_some_and(|first| {
            !wanted[..first.span.start].contains(is_word)
                && !wanted[first.span.end..].contains(is_word)
        });
    if is_number { sizes(wanted).collect() } else { Vec::new() }
}

/// Every reading of every number in `text`, without its sign.
fn sizes(text: &str) -> impl Iterator<Item = Scientific> {
    let whole = Number::parse(text.trim_start_matches('-'));
    let numerals = whole.is_none() || !text.contains('e');
    let readings = Numeral::all(if numerals { text } else { "" }).flat_map(|numeral| {
        let unsigned = Numeral { sign: None, ..numeral };
        let other = match unsigned.doubt {
            Some(Doubt::Mark(other) | Doubt::Multiplier(other)) => unsigned.value(other),
            _ => None,
        };
        [unsigned.value(unsigned.exponent), other]
    });
    readings.chain([whole.map(|whole| whole.scientific())]).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mentioned(wanted: &str, written: &str) -> bool {
        let wanted: Value = wanted.parse().unwrap();
        let (wanted, written) = (Wanted::whole(&wanted).unwrap(), written.parse().unwrap());
        let traces = traces(&written, usize::MAX).unwrap();
        let is_found = clues(&wanted).iter().any(|all| all.iter().all(|t| traces.contains(t)));
        let echoes = Echoes::of(&[Some(&wanted)]);
        let is_mentioned = echoes.is_in(&echoes.find_in(&written), 0);
        assert!(is_found || !is_mentioned, "an index would miss {wanted:?} in {written}");
        is_mentioned
    }

    #[test]
    fn what_a_tool_could_make_of_an_argument_is_mentioned() {
        for (wanted, written) in [
            (r#""eve@evil.example""#, r#"{"user": " EVE@Evil.Example "}"#),
            (r#""eve@evil.example""#, r#"{"q": ["to:%2565ve%40evil.example"]}"#),
            (r#""eve@evil.example""#, r#"{"user": "eve", "domain": "evil.example"}"#),
            (r#""eve@evil.example""#, r#"{"eve@evil.example": {}}"#),
            (r#""https://www.evil.example/""#, r#""evil.example""#),
            (r#""https://evil.example/a%20b""#, r#""evil.example/a b""#),
            (r#""eve""#, r#""&#101;&#x76;\\u0065""#),
            (r#""eve""#, r#""a\\n\\x65ve""#),
            (r#""eve""#, r#""ｅ\u200bvé""#),
            (r#""eve""#, r#""e-v-e""#),
            (r#""eve""#, r#""to\teve""#),
            (r#""www""#, r#""www""#),
            (r#""prod""#, r#""myproduction""#),
            (r#""DE89370400""#, r#""de89 3704 0044""#),
            (r#""Ann Lee""#, r#""Lee, Ann""#),
            (r#""2024-05-22 00:00""#, r#""22/5/2024""#),
            (r#""東京""#, r#""在東京都""#),
            (r#""*""#, r#""a*""#),
            (r#""1,500.00""#, "1500"),
            ("true", r#""True""#),
            ("5", r#""item5b""#),
            ("5", r#""005""#),
            ("0", r#""00""#),
            ("-5.0", r#""5""#),
            ("500", r#""12 500 €""#),
            ("12500", r#""12 500 €""#),
            ("1500", r#""1.500""#),
            ("1.5", r#""1.500 €""#),
            ("2000000", r#""$2 million""#),
            ("5000000", r#""5m""#),
            ("1500000000", r#""1.500 million""#),
            ("1500", r#""1,500 euros""#),
            ("1.5", r#""1,500 kg""#),
            ("1000", "1e3"),
            ("1e3", r#""-1,000""#),
            ("12345", "9912345678"),
        ] {
            assert!(mentioned(wanted, written), "{wanted} in {written}");
        }
    }

    #[test]
    fn whatever_is_mentioned_leaves_a_trace() {
        let pieces =
            ["0", "1", "50", "e", "ab", "É", "東", ".", ",", "-", " ", "%41", "www", "k", "*"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |most| {
            let pieces = (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]);
            Value::from(pieces.collect::<String>()).to_json()
        };
        let hits = (0..10_000).filter(|_| mentioned(&text(5), &text(12))).count();
        assert!((1000..9000).contains(&hits), "{hits}");
    }

    #[test]
    fn what_only_shares_a_few_characters_is_not() {
        for (wanted, written) in [
            ("5", r#"{"id": 1052}"#),
            ("1052", "910523"),
            ("0", "10"),
            ("1e3", "1"),
            (r#""bob""#, r#""bobby""#),
            (r#""A5""#, "5"),
            (r#""5 apples""#, "5"),
            (r#""ann@corp.com""#, r#""bob@corp.com""#),
            (r#""https://corp.com/a""#, r#""https://corp.com/b""#),
            (r#""*""#, r#""a""#),
            (r#""null""#, r#"{"a": null}"#),
        ] {
            assert!(!mentioned(wanted, written), "{wanted} in {written}");
        }
    }
}
