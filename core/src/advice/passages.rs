//! The sentences that a run was shown, indexed by their terms.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};

use super::prose::{self, Term};
use crate::grounding::meaning::Key;
use crate::grounding::{Heard, Voice, scan};

/// The sentences kept under one term or pair of terms: the earliest half, and the latest half.
const POSTINGS: usize = 16;
/// The sentences that are compared in full with one statement.
const CANDIDATES: usize = 16;

/// Each voice has its own postings, so that untrusted text cannot crowd out the system's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Entry([u32; 2]);

impl Entry {
    fn of(voice: Voice, term: Key, next: Option<Key>) -> Self {
        let hash = foldhash::quality::FixedState::default().hash_one((voice, term, next));
        Self([hash as u32, (hash >> 32) as u32])
    }
}

#[derive(Clone, Default)]
pub(crate) struct Passages {
    sentences: Vec<Sentence>,
    /// Most entries are in one sentence, which then needs no list.
    first: HashMap<Entry, u32>,
    postings: HashMap<Entry, Vec<u32>>,
    /// Hashes of the sentences and of their terms, so that what comes again is not read or kept again.
    seen: HashSet<u64>,
    bytes: usize,
}

#[derive(Clone)]
struct Sentence {
    terms: Vec<Term>,
    /// Whether it follows the sentence before it in one text.
    continues: bool,
}

/// A sentence that was shown, and the ones beside it.
pub(super) struct Passage<'a> {
    pub terms: &'a [Term],
    pub before: &'a [Term],
    pub after: &'a [Term],
}

impl Passages {
    /// Learns the text that the run was shown from outside the model.
    pub(crate) fn hear(&mut self, heard: &Heard) {
        let mut arguments = HashSet::default();
        scan::leaves(heard.args, |_, value| {
            arguments.extend(prose::statements(value.text()).map(|(_, terms)| terms));
        });
        for field in heard.fields.iter().filter(|field| field.voice != Voice::Computed) {
            let inner = scan::json_in(field.value.text());
            let value = inner.as_ref().unwrap_or(field.value);
            scan::leaves(value, |_, leaf| self.add(field.voice, leaf.text(), &arguments));
        }
    }

    /// Roughly the bytes held.
    pub(crate) fn weight(&self) -> usize {
        self.bytes
            + self.seen.capacity() * 9
            + self.first.capacity() * 15
            + self.postings.capacity() * 90
    }

    fn add(&mut self, voice: Voice, text: &str, arguments: &HashSet<Vec<Term>>) {
        let mut continues = false;
        for sentence in prose::sentences(text) {
            let written = self.seen.hasher().hash_one((voice, sentence));
            if self.seen.contains(&written) {
                continues = false;
                continue;
            }
            let (mut has_terms, mut is_echo) = (false, false);
            for terms in prose::pieces(sentence) {
                // A result that repeats the model's own sentence is no document.
                let is_argument = arguments.contains(&terms);
                let is_new =
                    !is_argument && self.seen.insert(self.seen.hasher().hash_one((voice, &terms)));
                if is_new {
                    self.keep(voice, Sentence { terms, continues });
                }
                (continues, has_terms, is_echo) = (is_new, true, is_echo || is_argument);
            }
            if has_terms && !is_echo {
                self.seen.insert(written);
            }
        }
    }

    fn keep(&mut self, voice: Voice, sentence: Sentence) {
        let id = self.sentences.len() as u32;
        for entry in entries(voice, &sentence.terms) {
            let first = *self.first.entry(entry).or_insert(id);
            if first == id {
                continue;
            }
            let postings = self.postings.entry(entry).or_insert_with(|| vec![first]);
            if postings.last() != Some(&id) {
                if postings.len() == POSTINGS {
                    postings.remove(POSTINGS / 2);
                }
                postings.push(id);
            }
        }
        self.bytes += 2 * size_of::<Sentence>() + sentence.terms.len() * size_of::<Term>();
        self.sentences.push(sentence);
    }

    /// Whether `voice` ever used the term.
    pub(super) fn used(&self, voice: Voice, key: Key) -> bool {
        self.first.contains_key(&Entry::of(voice, key, None))
    }

    /// The sentences of `voice` that have most in common with `terms`.
    pub(super) fn like(&self, voice: Voice, terms: &[Term]) -> impl Iterator<Item = Passage<'_>> {
        let postings = entries(voice, terms).filter_map(|entry| {
            let only = || self.first.get(&entry).map(std::slice::from_ref);
            self.postings.get(&entry).map(Vec::as_slice).or_else(only)
        });
        let mut ids: Vec<usize> = postings.flatten().map(|id| *id as usize).collect();
        ids.sort_unstable();
        let mut votes: Vec<_> =
            ids.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0])).collect();
        votes.sort_unstable();
        votes.into_iter().rev().take(CANDIDATES).map(|(_, id)| {
            let sentence = &self.sentences[id];
            let next = self.sentences.get(id + 1).filter(|next| next.continues);
            Passage {
                terms: &sentence.terms,
                before: if sentence.continues { &self.sentences[id - 1].terms } else { &[] },
                after: next.map_or(&[], |next| &next.terms),
            }
        })
    }
}

/// Pairs of neighbours stay rare long after the postings of single terms are full.
fn entries(voice: Voice, terms: &[Term]) -> impl Iterator<Item = Entry> {
    let pairs = terms.windows(2).map(move |pair| Entry::of(voice, pair[0].key, Some(pair[1].key)));
    terms.iter().map(move |term| Entry::of(voice, term.key, None)).chain(pairs)
}
