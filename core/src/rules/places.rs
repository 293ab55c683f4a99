//! An index from words, numbers and links to the observations that hold them, so that finding an
//! argument's source costs the same in a long run as in a short one.

use super::links::links_given;
use super::numbers::stretches;
use super::postings::Postings;
use super::tokens::{Wanted, composed, words};
use crate::model::value::Scientific;
use crate::model::{Origin, Value};

#[derive(Clone, Default)]
pub(crate) struct Places {
    postings: Postings,
}

#[derive(Hash)]
enum Term<'a> {
    Word(&'a str),
    Number(Scientific),
    Link(&'a str),
}

impl Places {
    /// Places must be added in ascending order.
    pub fn add(&mut self, place: usize, origin: Origin, field: &Value) {
        let text = field.scalar_text().unwrap_or_default();
        let mut add = |term: Term<'_>| self.postings.add(place, (term, origin));
        words(&composed(text)).for_each(|word| add(Term::Word(word)));
        links_given(text, &mut |link| add(Term::Link(link)));
        if let Value::Number(number) = field {
            add(Term::Number(number.scientific()));
        }
        stretches(field.text(), &mut |it| {
            it.value.map(Term::Number).into_iter().for_each(&mut add)
        });
    }

    /// The places from `first` on, ascending, that may hold `wanted` in fields of just this origin.
    pub fn candidates(
        &self,
        wanted: &Wanted<'_>,
        origin: Origin,
        first: usize,
    ) -> impl Iterator<Item = usize> + use<'_> {
        let text = composed(if let Wanted::Text(text) = wanted { text } else { "" });
        let whole = match wanted {
            Wanted::Text(_) => None,
            Wanted::Number(number) => Some(Term::Number(number.scientific())),
            Wanted::Link(link) => Some(Term::Link(link)),
        };
        let terms = words(&text).map(Term::Word).chain(whole);
        self.postings.holding(terms.map(|term| (term, origin))).from(first)
    }

    /// Roughly the bytes held.
    pub fn weight(&self) -> usize {
        self.postings.weight()
    }
}
