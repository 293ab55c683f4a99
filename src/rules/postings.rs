//! An index from terms to the numbered places that hold them.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

#[derive(Default)]
pub(super) struct Postings {
    /// For the hash of each term, the places that hold it, ascending.
    lists: HashMap<u64, Vec<usize>>,
    /// Its key is secret, so nobody can make up terms that collide.
    hasher: RandomState,
    entries: usize,
}

impl Postings {
    /// Places must be added in ascending order.
    pub(super) fn add(&mut self, place: usize, term: impl Hash) {
        let places = self.lists.entry(self.hasher.hash_one(term)).or_default();
        if places.last() != Some(&place) {
            places.push(place);
            self.entries += 1;
        }
    }

    /// The places from `first` on that hold every term, ascending.
    pub(super) fn holding<T: Hash>(
        &self,
        terms: Vec<T>,
        first: usize,
    ) -> impl Iterator<Item = usize> + use<'_, T> {
        let list =
            |term| self.lists.get(&self.hasher.hash_one(term)).map_or(&[][..], Vec::as_slice);
        let lists: Vec<&[usize]> = terms.into_iter().map(list).collect();
        let rarest = lists.iter().copied().min_by_key(|list| list.len()).unwrap_or_default();
        let in_all =
            move |place: &usize| lists.iter().all(|list| list.binary_search(place).is_ok());
        rarest[rarest.partition_point(|place| *place < first)..].iter().copied().filter(in_all)
    }

    /// Roughly the bytes held.
    pub(super) fn weight(&self) -> usize {
        self.lists.len() * 120 + self.entries * 8
    }
}
