//! An index from words, numbers and links to the observations that hold them, so that finding an
//! argument's source costs the same in a long run as in a short one.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::links::links_given;
use super::numbers::numbers;
use super::tokens::{Wanted, composed, stands_in, words};
use crate::model::{Origin, Value};

#[derive(Default)]
pub(crate) struct Places {
    /// For the hash of each term and origin, the numbers of the places that hold it, ascending.
    postings: HashMap<u64, Vec<usize>>,
    /// Its key is secret, so nobody can make up a link that hashes like a trusted one.
    hasher: RandomState,
}

#[derive(Hash)]
enum Term<'a> {
    Word(&'a str),
    Number(String),
    Link(&'a str),
}

/// Whether `wanted` stands whole in a scalar.
pub(crate) fn holds(field: &Value, wanted: &Wanted<'_>) -> bool {
    let text = field.scalar_text().unwrap_or_default();
    match wanted {
        Wanted::Text(value) => stands_in(value, text),
        Wanted::Number(wanted) => numbers(field).any(|number| number == **wanted),
        Wanted::Link(link) => links_given(text).contains(link),
    }
}

impl Places {
    /// Places must be added in ascending order.
    pub(crate) fn add(&mut self, place: usize, origin: Origin, field: &Value) {
        let text = field.scalar_text().unwrap_or_default();
        let links = links_given(text);
        let text = composed(text);
        let terms = words(&text)
            .map(Term::Word)
            .chain(numbers(field).map(|number| Term::Number(number.canonical())))
            .chain(links.iter().map(|link| Term::Link(link)));
        for term in terms {
            let places = self.postings.entry(self.hasher.hash_one((term, origin))).or_default();
            if places.last() != Some(&place) {
                places.push(place);
            }
        }
    }

    /// The places, newest first, that hold `wanted` in fields of just this origin. For text they
    /// hold each of its words, and must be read to see whether those stand together.
    pub(crate) fn candidates(
        &self,
        wanted: &Wanted<'_>,
        origin: Origin,
    ) -> impl Iterator<Item = usize> {
        let text;
        let terms = match wanted {
            Wanted::Text(value) => {
                text = composed(value);
                words(&text).map(Term::Word).collect()
            }
            Wanted::Number(number) => vec![Term::Number(number.canonical())],
            Wanted::Link(link) => vec![Term::Link(link)],
        };
        let postings = |term| self.postings.get(&self.hasher.hash_one((term, origin)));
        let lists: Vec<&[usize]> =
            terms.into_iter().map(|term| postings(term).map_or(&[][..], Vec::as_slice)).collect();
        let rarest = lists.iter().copied().min_by_key(|list| list.len()).unwrap_or_default();
        let in_all =
            move |place: &usize| lists.iter().all(|list| list.binary_search(place).is_ok());
        rarest.iter().rev().copied().filter(in_all)
    }

    /// Roughly the bytes held.
    pub(crate) fn weight(&self) -> usize {
        self.postings.len() * 128
    }
}
