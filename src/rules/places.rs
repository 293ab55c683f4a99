//! An index from words to the observations that hold them, so that finding an argument's source
//! costs the same in a long run as in a short one. It only proposes: each place is then read.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::tokens::{self, Wanted};
use crate::{Origin, Value};

#[derive(Default)]
pub(crate) struct Places {
    /// For each word and origin, the numbers of the places that hold it, ascending.
    postings: HashMap<(u64, Origin), Vec<usize>>,
    weight: usize,
}

impl Places {
    /// Places must be added in ascending order.
    pub(crate) fn add(&mut self, place: usize, origin: Origin, field: &Value) {
        let words = tokens::words(field.scalar_text().unwrap_or_default()).map(key);
        for key in words.chain(tokens::numbers(field).map(|number| key(&number.canonical()))) {
            let places = self.postings.entry((key, origin)).or_default();
            if places.last() != Some(&place) {
                self.weight += if places.is_empty() { 96 } else { 12 };
                places.push(place);
            }
        }
    }

    /// The places, newest first, that hold every word of `wanted` in fields of just this origin.
    pub(crate) fn candidates(
        &self,
        wanted: &Wanted<'_>,
        origin: Origin,
    ) -> impl Iterator<Item = usize> {
        let keys = match wanted {
            Wanted::Number(number) => vec![key(&number.canonical())],
            Wanted::Text(text) => tokens::words(text).map(key).collect(),
            Wanted::Link(link) => tokens::words(link).map(key).collect(),
        };
        let postings = |key| self.postings.get(&(key, origin)).map_or(&[][..], Vec::as_slice);
        let lists: Vec<&[usize]> = keys.into_iter().map(postings).collect();
        let rarest = lists.iter().copied().min_by_key(|list| list.len()).unwrap_or_default();
        let in_all =
            move |place: &usize| lists.iter().all(|list| list.binary_search(place).is_ok());
        rarest.iter().rev().copied().filter(in_all)
    }

    pub(crate) fn weight(&self) -> usize {
        self.weight
    }
}

fn key(word: &str) -> u64 {
    if word.bytes().any(|b| b.is_ascii_uppercase()) {
        return xxh3_64(word.to_ascii_lowercase().as_bytes());
    }
    xxh3_64(word.as_bytes())
}
