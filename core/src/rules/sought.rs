//! Looks for many values with one reading of a text, so that the cost of a call's sources is the
//! sum of their sizes and not the product.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::automaton::{Automaton, Found};
use super::characters::is_word;
use super::links::links_given;
use super::mentions::Echoes;
use super::tokens::{Tokens, Wanted, composed, is_normal};
use crate::model::Value;
use crate::model::value::Scientific;

/// Each value goes by its number in the list that this was made from.
pub(crate) struct Sought<'w> {
    values: Vec<Option<&'w Wanted<'w>>>,
    patterns: OnceCell<Patterns<'w>>,
    echoes: OnceCell<Echoes>,
}

struct Patterns<'w> {
    /// The texts to find in a field once both are composed, and those to find as they are.
    composed: Automaton,
    exact: Automaton,
    /// Each with the first value that it stands for.
    wholes: HashMap<Whole<'w>, usize>,
    /// That first value, for each.
    firsts: Vec<Option<usize>>,
    has_numbers: bool,
    has_links: bool,
}

/// What is found by its name, with no search.
#[derive(PartialEq, Eq, Hash)]
enum Whole<'a> {
    Field(&'a str),
    /// Bare punctuation is a value only as a whole field.
    Punctuation(Cow<'a, str>),
    Number(Scientific),
    Link(&'a str),
}

/// The values that stand whole in the fields read so far.
#[derive(Default)]
pub(crate) struct Held {
    composed: Found,
    exact: Found,
    wholes: HashSet<usize>,
}

impl<'w> Sought<'w> {
    pub fn new(values: impl IntoIterator<Item = Option<&'w Wanted<'w>>>) -> Self {
        let values = values.into_iter().collect();
        Self { values, patterns: OnceCell::new(), echoes: OnceCell::new() }
    }

    pub(super) fn echoes(&self) -> &Echoes {
        self.echoes.get_or_init(|| Echoes::of(&self.values))
    }

    fn patterns(&self) -> &Patterns<'w> {
        self.patterns.get_or_init(|| Patterns::of(&self.values))
    }

    pub(super) fn find_in(&self, field: &Value, held: &mut Held) {
        let (patterns, written) = (self.patterns(), field.scalar_text().unwrap_or_default());
        let mut note = |whole: Whole<'_>| held.wholes.extend(patterns.wholes.get(&whole).copied());
        let (text, tokens) = (composed(written), Tokens::of(written));
        note(Whole::Field(written));
        if !text.contains(is_word) {
            note(Whole::Punctuation(Cow::Borrowed(&text)));
        }
        if patterns.has_links {
            links_given(written, &mut |link| note(Whole::Link(link)));
        }
        match field {
            _ if !patterns.has_numbers => {}
            Value::Number(number) => note(Whole::Number(number.scientific())),
            Value::String(_) => tokens.numbers(|number| note(Whole::Number(number))),
            _ => {}
        }
        patterns.exact.find(written, &tokens, &mut held.exact);
        let tokens = if text == written { tokens } else { Tokens::of(&text) };
        patterns.composed.find(&text, &tokens, &mut held.composed);
    }

    pub(super) fn is_in(&self, held: &Held, number: usize) -> bool {
        let Patterns { composed, exact, firsts, .. } = self.patterns();
        firsts[number].is_some_and(|first| held.wholes.contains(&first))
            || composed.has(&held.composed, number)
            || exact.has(&held.exact, number)
    }
}

impl<'w> Patterns<'w> {
    fn of(values: &[Option<&'w Wanted<'w>>]) -> Self {
        let [mut normal, mut exact] = [(); 2].map(|()| vec![Cow::Borrowed(""); values.len()]);
        let (mut wholes, mut firsts) = (HashMap::default(), vec![None; values.len()]);
        for (number, wanted) in values.iter().enumerate() {
            let whole = match wanted {
                None | Some(Wanted::Text("")) => continue,
                Some(Wanted::Number(own)) => Whole::Number(own.scientific()),
                Some(Wanted::Link(link)) => Whole::Link(link),
                Some(Wanted::Text(text)) if !is_normal(text) => {
                    exact[number] = if text.contains(is_word) { *text } else { "" }.into();
                    Whole::Field(text)
                }
                Some(Wanted::Text(text)) => match composed(text) {
                    form if !form.contains(is_word) => Whole::Punctuation(form),
                    form => {
                        normal[number] = form;
                        Whole::Field(text)
                    }
                },
            };
            firsts[number] = Some(*wholes.entry(whole).or_insert(number));
        }
        Self {
            composed: Automaton::new(&normal),
            exact: Automaton::new(&exact),
            has_numbers: wholes.keys().any(|whole| matches!(whole, Whole::Number(_))),
            has_links: wholes.keys().any(|whole| matches!(whole, Whole::Link(_))),
            wholes,
            firsts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::automaton::{Bounds, End};
    use super::*;

    fn holds(field: &Value, wanted: &Wanted<'_>) -> bool {
        match wanted {
            Wanted::Text(value) if *value == field.text() => true,
            Wanted::Text(value) => {
                let form = |text| if is_normal(value) { composed(text) } else { text.into() };
                let (value, text) = (form(value), form(field.text()));
                let mut starts = text.char_indices().map(|(at, _)| at);
                let tokens = Tokens::of(&text);
                starts.any(|at| {
                    let ends_alike = |end: End| end.admits(tokens.start(at), value.len());
                    text[at..].starts_with(&*value)
                        && tokens.end(at + value.len()).is_some_and(ends_alike)
                })
            }
            Wanted::Number(wanted) => {
                let mut is_in = matches!(field, Value::Number(own) if own == *wanted);
                Tokens::of(field.text()).numbers(|number| is_in |= number == wanted.scientific());
                is_in
            }
            Wanted::Link(wanted) => {
                let mut is_in = false;
                links_given(field.text(), &mut |link| is_in |= link == wanted);
                is_in
            }
        }
    }

    #[test]
    fn it_finds_what_a_search_for_each_value_would() {
        let pieces = [
            "a",
            "bob",
            "12",
            "500",
            " ",
            " ",
            ".",
            ",",
            "-",
            "'",
            "=",
            "é",
            "e\u{301}",
            "\u{212a}",
            "東",
            "€",
            "https://a.example/x",
            "\n",
            "(",
            "*",
            "_",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut hits = 0;
        for _ in 0..3000 {
            let parts = Vec::from_iter(
                (0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]),
            );
            let mut part = || {
                let start = random.usize(..parts.len());
                let text = parts[start..random.usize(start..parts.len()) + 1].concat();
                text.parse().ok().filter(|_| random.bool()).unwrap_or(Value::from(text))
            };
            let values = [(); 6].map(|()| part());
            let wanted = Vec::from_iter(values.iter().filter_map(Wanted::whole));
            let (field, mut held) = (Value::from(parts.concat()), Held::default());
            let sought = Sought::new(wanted.iter().map(Some));
            sought.find_in(&field, &mut held);
            for (number, wanted) in wanted.iter().enumerate() {
                let found = sought.is_in(&held, number);
                // Bare punctuation is a value only as a whole field.
                let is_bare =
                    matches!(wanted, Wanted::Text(text) if !text.contains(char::is_alphanumeric));
                assert!(
                    found == holds(&field, wanted) || (is_bare && !found),
                    "{wanted:?} in {field}"
                );
                hits += usize::from(found);
            }
        }
        assert!(hits > 3000, "{hits}");
    }
}
