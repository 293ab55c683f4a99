//! The values that a run was shown, and the ones that its model made up.

use std::iter::once;

use foldhash::HashSet;

use super::meaning::{Key, Meaning, Mention};
use super::measure::Measures;
use super::scan::{self, Depth, Names};
use super::{Heard, Ungrounded, ValueKind, Voice};
use crate::model::Value;

#[derive(Clone, Default)]
pub(crate) struct Lexicon {
    shown: HashSet<Key>,
    measures: Measures,
    /// What the model said while it was ungrounded, which the user can only repeat.
    invented: HashSet<Key>,
}

impl Lexicon {
    /// Learns what the run was shown from outside the model.
    pub(crate) fn hear(&mut self, heard: &Heard) {
        // Both are settled first, so that a result cannot vouch for its own arguments.
        let echoes: HashSet<Key> = self.ungrounded_keys(heard.args).into_iter().collect();
        let computes = heard.fields.iter().any(|field| field.voice == Voice::Computed)
            && self.grounds_inputs(heard.args);

        let Self { shown, measures, invented } = self;
        let mut learn = |mention: Mention, repeated: &HashSet<Key>| {
            if repeated.is_empty() || !mention.follows_from(|key| repeated.contains(&key)) {
                measures.learn(&mention);
                mention.teach(&mut |key| {
                    // Rounding, or a part of an identifier, must not let a repetition back in.
                    if !repeated.contains(&key) {
                        shown.insert(key);
                    }
                });
            }
        };
        let (none, mut names) = (HashSet::default(), Names::default());
        for field in &heard.fields {
            let name = names.of(field.name);
            let (depth, repeated) = match field.voice {
                Voice::User => (Depth::Typed, &*invented),
                Voice::System => (Depth::Spelt, &echoes),
                Voice::Computed if !computes => continue,
                // A record that bears the id that was asked for shows that there is such a thing.
                Voice::Trusted if field.is_named && scan::is_id(name, field.value) => {
                    (Depth::Marked, &none)
                }
                Voice::Trusted | Voice::Untrusted | Voice::Computed => (Depth::Marked, &echoes),
            };
            // Replies are read less closely, which can give a currency to another figure.
            for depth in once(depth).chain((depth != Depth::Marked).then_some(Depth::Marked)) {
                scan::scalar(name, field.value, depth, &mut |found| learn(found, repeated));
            }
        }
        for key in &heard.keys {
            scan::text(key, Depth::Marked, &mut |mention| learn(mention, &echoes));
        }
        measures.settle();
    }

    /// Notes the model's own words, which ground nothing.
    pub(crate) fn say(&mut self, words: &Value) {
        let keys = self.ungrounded_keys(words);
        self.invented.extend(keys);
    }

    /// The values in a reply or in a claim's fields that the run was not shown, each once.
    pub fn check(&self, words: &Value) -> Vec<Ungrounded> {
        self.check_beside(words, &Self::default())
    }

    /// Like `check`, but also accepts what `other` was shown.
    pub(crate) fn check_beside(&self, words: &Value, other: &Self) -> Vec<Ungrounded> {
        let mut found: Vec<Ungrounded> = Vec::new();
        let mut seen = HashSet::default();
        stated(words, |mention| {
            let kind = mention.kind();
            if self.grounds(&mention) || other.grounds(&mention) {
                return;
            }
            // The two ends of a range of days are written as one value.
            let is_new = found.last().is_none_or(|last| last.value != mention.written);
            if seen.insert((kind, mention.meaning.key())) && (is_new || kind != ValueKind::Date) {
                found.push(Ungrounded { value: mention.written.to_owned(), kind });
            }
        });
        found
    }

    /// Roughly the bytes held.
    pub fn weight(&self) -> usize {
        (self.shown.capacity() + self.invented.capacity()) * (size_of::<Key>() + 1)
            + self.measures.weight()
    }

    fn grounds(&self, mention: &Mention) -> bool {
        // With a unit, the same figure is not enough: 4100 s is not 4100 ms.
        let by_key = match (mention.measure.unit, mention.or) {
            (None, _) => Some(*mention),
            (_, Some(Meaning::Number(_)) | None) => None,
            (_, Some(other)) => Some(Mention::new(mention.written, other)),
        };
        by_key.is_some_and(|mention| self.has(&mention)) || self.measures.agree_with(mention)
    }

    /// Whether this very figure or name was shown. A sum needs that of its inputs, or 2.8 would
    /// let it multiply by 3.
    fn has(&self, mention: &Mention) -> bool {
        mention.follows_from(|key| self.shown.contains(&key))
    }

    fn ungrounded_keys(&self, words: &Value) -> Vec<Key> {
        let mut keys = Vec::new();
        stated(words, |mention| {
            if !self.grounds(&mention) {
                keys.extend(mention.keys());
            }
        });
        keys
    }

    fn grounds_inputs(&self, args: &Value) -> bool {
        let mut all = true;
        scan::leaves(args, |name, value| {
            let mut grounded = true;
            scan::scalar(name, value, Depth::Marked, &mut |mention| {
                grounded &= !mention.stated || self.has(&mention) || is_identity(&mention);
            });
            all &= grounded || value.as_str().is_some_and(|text| self.grounds_operands(text));
        });
        all
    }

    /// Reads `text` as arithmetic, in which `1023-62-500` is no serial number.
    fn grounds_operands(&self, text: &str) -> bool {
        const OPERATORS: [char; 6] = ['+', '-', '*', '/', '(', ')'];
        let mut scales = false;
        text.split_inclusive(OPERATORS).all(|piece| {
            let operand = piece.trim_end_matches(OPERATORS);
            // To and from percentages and cents.
            let mut grounded = true;
            if !(scales && operand.trim() == "100") {
                scan::text(operand, Depth::Marked, &mut |mention| {
                    grounded &= !mention.stated || self.has(&mention) || is_identity(&mention);
                });
            }
            scales = piece.ends_with(['*', '/']);
            grounded
        })
    }
}

/// 0 and 1 shape a formula, as in `1 + rate`. Any other constant, such as the 3 of `180 * 3`, is
/// a statement about the world, and must have been shown.
fn is_identity(mention: &Mention) -> bool {
    matches!(mention.meaning, Meaning::Number(number) if matches!(number.to_u16(), Some(0 | 1)))
}

fn stated(words: &Value, mut visit: impl FnMut(Mention)) {
    scan::leaves(words, |name, value| {
        scan::scalar(name, value, Depth::Marked, &mut |mention| {
            if mention.stated {
                visit(mention);
            }
        });
    });
}

/// Whether `words` holds anything that could be an ungrounded amount or identifier.
pub(crate) fn has_amount_or_identifier(words: &Value) -> bool {
    let mut found = false;
    stated(words, |mention| {
        found |= matches!(mention.kind(), ValueKind::Amount | ValueKind::Identifier);
    });
    found
}
