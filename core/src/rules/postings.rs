//! An index from terms to the numbered places that hold them.
//!
//! It keeps a short hash of each term, so now and then it names a place that does not hold one.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

#[derive(Clone, Default)]
pub(super) struct Postings {
    /// Most terms are in one place, which then needs no list.
    first: HashMap<u32, u32>,
    /// All the places of a term that has several, ascending.
    lists: HashMap<u32, Vec<u32>>,
    /// Its key is secret, so nobody can make up terms that collide.
    hasher: RandomState,
    entries: usize,
}

/// The places of each of some terms, the rarest first.
pub(super) struct Holders<'a>(Vec<&'a [u32]>);

impl Holders<'_> {
    /// Those from `first` on that are in every list, ascending.
    pub(super) fn from(self, first: usize) -> impl Iterator<Item = usize> {
        let rarest = self.0.first().copied().unwrap_or_default();
        let in_all =
            move |place: &&u32| self.0.iter().all(|list| list.binary_search(place).is_ok());
        let from = rarest.partition_point(|place| (*place as usize) < first);
        rarest[from..].iter().filter(in_all).map(|place| *place as usize)
    }
}

impl Postings {
    /// Places must be added in ascending order.
    pub(super) fn add(&mut self, place: usize, term: impl Hash) {
        let (place, term) = (place as u32, self.hasher.hash_one(term) as u32);
        let first = *self.first.entry(term).or_insert(place);
        if first != place {
            let places = self.lists.entry(term).or_insert_with(|| vec![first]);
            if places.last() != Some(&place) {
                places.push(place);
                self.entries += 1;
            }
        }
    }

    /// The places that may hold every term.
    pub(super) fn holding(&self, terms: impl IntoIterator<Item = impl Hash>) -> Holders<'_> {
        let list = |term| {
            let only = || self.first.get(&term).map(std::slice::from_ref);
            self.lists.get(&term).map(Vec::as_slice).or_else(only)
        };
        // A term that a long value repeats is looked at once for each place.
        let mut seen = HashSet::default();
        let terms = terms.into_iter().map(|term| self.hasher.hash_one(term) as u32);
        let lists = terms.filter(|term| seen.insert(*term)).map(list).collect::<Option<Vec<_>>>();
        let mut lists = lists.unwrap_or_default();
        lists.sort_unstable_by_key(|list| list.len());
        Holders(lists)
    }

    /// Roughly the bytes held.
    pub(super) fn weight(&self) -> usize {
        self.first.capacity() * 10 + self.lists.capacity() * 70 + self.entries * 6
    }
}
