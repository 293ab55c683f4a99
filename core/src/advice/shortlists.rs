//! Picks the statements that are worth comparing with one, when there are many on both sides.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::prose::Term;
use crate::grounding::meaning::Key;

/// The comparisons that each statement of either side pays for. So while one side has no more than
/// this, every pair that shares a term is compared.
const COMPARISONS: usize = 32;

pub(super) struct Shortlists<'a> {
    by_term: HashMap<Key, Vec<usize>>,
    word_for_word: HashMap<&'a [Term], Vec<usize>>,
    longest: usize,
}

impl<'a> Shortlists<'a> {
    /// Takes each statement with its number, the most telling first, and how many will be looked up.
    pub fn new(statements: impl Iterator<Item = (&'a [Term], usize)>, lookups: usize) -> Self {
        let (mut by_term, mut word_for_word) =
            (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        let mut count = 0;
        for (terms, number) in statements {
            for term in terms {
                let list = by_term.entry(term.key).or_default();
                list.extend((list.last() != Some(&number)).then_some(number));
            }
            word_for_word.entry(terms).or_default().push(number);
            count += 1;
        }
        Self { by_term, word_for_word, longest: COMPARISONS + COMPARISONS * count / lookups.max(1) }
    }

    /// The statements that share a term with this one, ascending. Of too many, those that share the rarest.
    pub fn of(&self, terms: &[Term]) -> Vec<usize> {
        let mut lists = Vec::from_iter(terms.iter().filter_map(|term| self.by_term.get(&term.key)));
        lists.sort_by_key(|list| list.len());
        let mut picked = BTreeSet::new();
        for number in self.word_for_word.get(terms).into_iter().chain(lists).flatten() {
            if picked.insert(*number) && picked.len() == self.longest {
                break;
            }
        }
        picked.into_iter().collect()
    }
}
