//! Checks what a reply gives as a policy's words against the run's documents.

use std::collections::HashSet;

use super::passages::{Passage, Passages};
use super::prose::{self, Term};
use crate::grounding::Voice;
use crate::grounding::scan::span;
use crate::protocol::{Ungrounded, ValueKind};
use crate::rules::word_lists::listed;

const DOCUMENTS: &str = "policy policies terms rule rules guideline guidelines contract agreement \
    handbook runbook documentation";
const VERBS: &str = "says say said states state stated reads specifies specify stipulates \
    requires require allows allow permits permit prohibits forbids guarantees mandates entitles \
    dictates";
/// The rest of a title, and words that may stand before the verb.
const BETWEEN: &str = "i have and conditions of service use document clearly explicitly also does \
    which";

/// Whether `reply` gives any words as those of a policy.
pub(crate) fn quotes_a_rule(reply: &str) -> bool {
    !quotations(reply).is_empty()
}

impl Passages {
    /// The rules quoted in `reply` that no document of the run holds.
    pub(crate) fn check_rules(&self, reply: &str) -> Vec<Ungrounded> {
        let mut seen = HashSet::new();
        let supported = |rule| prose::statements(rule).all(|(_, terms)| self.supports(&terms));
        let rules = quotations(reply).into_iter();
        rules
            .filter(|&rule| seen.insert(rule) && !supported(rule))
            .map(|rule| Ungrounded { value: rule.to_owned(), kind: ValueKind::Rule })
            .collect()
    }

    fn supports(&self, rule: &[Term]) -> bool {
        let voices = [Voice::System, Voice::Trusted, Voice::Untrusted];
        let passages = voices.into_iter().flat_map(|voice| self.like(voice, rule));
        let passages = Vec::from_iter(passages.map(|it| (prose::shared(rule, it.terms), it)));
        // Only the closest sentences count, or a vaguer one could outvote one that says otherwise.
        let closest = passages.iter().map(|(shared, _)| *shared).max().unwrap_or(0);
        passages.iter().any(|(shared, passage)| *shared == closest && restates(rule, passage))
    }
}

fn restates(rule: &[Term], passage: &Passage) -> bool {
    let context = [passage.before, passage.terms, passage.after].concat();
    if prose::shared(rule, &context) * 10 < rule.len() * 7 {
        return false;
    }
    // A neighbour may supply a value only if the sentence has none that the rule replaced.
    let values = prose::keeps_values(rule, passage.terms)
        || prose::keeps_values(passage.terms, rule) && prose::keeps_values(rule, &context);
    let is_about = |other: &&[Term]| {
        rule.iter().any(|term| prose::has(other, term.key) && !prose::has(passage.terms, term.key))
    };
    let used = [passage.before, passage.after].into_iter().filter(is_about);
    let source: Vec<Term> = used.chain([passage.terms]).flatten().copied().collect();
    values && !prose::drops_negation(rule, &source) && !prose::drops_negation(&source, rule)
}

fn quotations(reply: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut done = 0;
    let mut sentences = prose::sentences(reply).peekable();
    while let Some(sentence) = sentences.next() {
        let whole = span(reply, sentence);
        let Some(rule) = attributed(sentence).filter(|_| whole.start >= done) else { continue };
        let rule = rule.trim_start_matches([' ', ',', ':', '*', '>', '-']);
        let rule = match sentences.peek() {
            Some(next) if rule.is_empty() => next.trim_start_matches([' ', '*', '>', '-']),
            _ => rule,
        };
        let rule =
            in_marks(&reply[span(reply, rule).start..]).unwrap_or_else(|| without_remark(rule));
        done = span(reply, rule).end;
        let rule = rule.trim_end_matches(['.', ',', ';', '!', '*', ' ']);
        if prose::words(rule).nth(1).is_some() && !rule.ends_with('?') {
            found.push(rule);
        }
    }
    found
}

/// Cuts off what the model goes on to conclude from a rule.
fn without_remark(rule: &str) -> &str {
    const OPENINGS: [&str; 8] = [
        ", so ",
        ", I ",
        ", I'",
        ", and I ",
        ", but I ",
        ", which ",
        ", and since ",
        ", therefore ",
    ];
    &rule[..OPENINGS.iter().filter_map(|opening| rule.find(opening)).min().unwrap_or(rule.len())]
}

/// What is inside the quotation marks that open `text`, which may be several sentences.
fn in_marks(text: &str) -> Option<&str> {
    const LONGEST: usize = 2000;
    let inside = text.strip_prefix(['"', '“', '«'])?;
    let mut ahead = inside.char_indices().take(LONGEST);
    ahead.find(|(_, c)| matches!(c, '"' | '”' | '»')).map(|(end, _)| &inside[..end])
}

/// The part of `sentence` that it gives as a document's.
fn attributed(sentence: &str) -> Option<&str> {
    let words: Vec<&str> = prose::words(sentence).collect();
    let mut documents = (0..words.len()).filter(|&index| listed!(DOCUMENTS, words[index]));
    documents.find_map(|index| {
        let title = words[index + 1..].iter().take(4).take_while(|w| listed!(BETWEEN, w)).count();
        let next = |offset: usize| words.get(index + title + offset).copied().unwrap_or_default();
        let after = |word: &str| &sentence[span(sentence, word).end..];
        let from = |word: &str| &sentence[span(sentence, word).start..];
        let rest = after(next(0));
        let pauses = rest.trim_start_matches('*').starts_with([',', ':']);
        if !pauses && listed!(VERBS, next(1)) {
            return Some(match next(1) {
                _ if listed!("that", next(2)) => after(next(2)),
                verb if listed!("prohibits forbids", verb) => from(verb),
                verb => after(verb),
            });
        }
        if listed!("is", next(1)) && listed!("that", next(2)) {
            return Some(after(next(2)));
        }
        if listed!("not doesn't", next(1)) && listed!("allow permit", next(2)) {
            return Some(from(next(1)));
        }
        let lead = (index.saturating_sub(5)..index).rev().find(|&at| {
            listed!("according accordance stated", words[at])
                || listed!("per under", words[at])
                    && (at + 1 == index || listed!("the our this their", words[at + 1]))
        })?;
        if pauses || prose::words(rest).next().is_some() {
            return Some(rest);
        }
        // With a reason or a remark in front, the sentence applies a rule and does not quote one.
        let before = &sentence[..span(sentence, words[lead]).start];
        let before = before.trim_end_matches(" as ").trim_end_matches([' ', ',', '(']);
        Some(if before.contains(',') { rest } else { before })
    })
}
