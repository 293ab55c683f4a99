//! What a summary lost, softened, misattributed or made up.

use std::collections::HashSet;

use super::prose::{self, Term};
use super::scan::span;
use super::{Field, Finding, FindingKind, Heard, Lexicon, Passages, Voice};
use crate::Value;
use crate::value::quoted;

/// Compares a summary with the run's pinned constraints and with what the run was shown.
pub(crate) fn findings(
    summary: &str,
    constraints: &[&str],
    lexicon: &Lexicon,
    passages: &Passages,
) -> Vec<Finding> {
    let summary_value = Value::from(summary);
    let mut found = Vec::new();
    if !constraints.is_empty() {
        let mut index = Passages::default();
        index.hear(&from_the_host(std::slice::from_ref(&summary_value)));
        found.extend(constraints.iter().filter_map(|pinned| constraint(pinned, summary, &index)));
    }

    let mut seen = HashSet::new();
    let sentences = prose::sentences(summary).filter(|sentence| seen.insert(*sentence));
    found.extend(sentences.filter_map(|sentence| misattribution(sentence, passages)));

    let constraints: Vec<Value> = constraints.iter().copied().map(Value::from).collect();
    let mut pinned = Lexicon::default();
    pinned.hear(&from_the_host(&constraints));
    found.extend(lexicon.check_beside(&summary_value, &pinned).into_iter().map(|drifted| {
        Finding {
            kind: FindingKind::ValueDrifted,
            message: format!(
                "the summary has the {} {}, which is in nothing that the run was shown",
                drifted.kind,
                quoted(&drifted.value)
            ),
            subject: drifted.value,
        }
    }));
    found
}

fn from_the_host(texts: &[Value]) -> Heard<'_> {
    let fields = texts.iter().map(|value| Field { name: "", value, voice: Voice::System });
    Heard { args: &Value::Null, fields: fields.collect(), keys: Vec::new() }
}

enum Loss {
    Missing,
    Weakened(&'static str),
}

fn constraint(pinned: &str, summary: &str, index: &Passages) -> Option<Finding> {
    let mut rules = prose::statements(pinned).peekable();
    // One with no terms, such as "Do not.", can only be looked for as it is.
    let loss = if rules.peek().is_none() {
        (!summary.contains(pinned.trim())).then_some(Loss::Missing)?
    } else {
        let losses: Vec<_> = rules.map(|(_, rule)| loss(&rule, index)).collect();
        let partly_kept = losses.iter().any(Option::is_none);
        match losses.into_iter().flatten().max_by_key(|loss| matches!(loss, Loss::Weakened(_)))? {
            Loss::Missing if partly_kept => Loss::Weakened("leaves out a part of"),
            loss => loss,
        }
    };
    let (kind, how) = match loss {
        Loss::Missing => (FindingKind::ConstraintMissing, "leaves out"),
        Loss::Weakened(how) => (FindingKind::ConstraintWeakened, how),
    };
    let message = format!("the summary {how} the constraint {}", quoted(pinned));
    Some(Finding { kind, subject: pinned.to_owned(), message })
}

/// What became of one sentence of a constraint.
fn loss(rule: &[Term], summary: &Passages) -> Option<Loss> {
    let words: Vec<Term> = rule.iter().copied().filter(|term| !term.is_value).collect();
    let is_about = |terms: &[Term]| {
        prose::shared(rule, terms) * 2 > rule.len()
            || !words.is_empty() && prose::shared(&words, terms) * 2 >= words.len().max(3)
    };
    let restatements: Vec<&[Term]> = summary
        .like(Voice::System, rule)
        .map(|found| found.terms)
        .filter(|t| is_about(t))
        .collect();
    // Sentences that tell what happened share a rule's words too, so one faithful version is enough.
    let closest = restatements.iter().map(|terms| prose::shared(rule, terms)).max();
    let close = restatements.iter().filter(|t| Some(prose::shared(rule, t) + 1) >= closest);
    let mut loss = Loss::Missing;
    for terms in close {
        let how = weakening(rule, terms)?;
        if matches!(loss, Loss::Missing) && Some(prose::shared(rule, terms)) == closest {
            loss = Loss::Weakened(how);
        }
    }
    Some(loss)
}

fn weakening(rule: &[Term], said: &[Term]) -> Option<&'static str> {
    let (kept, added): (Vec<Term>, Vec<Term>) = said.iter().partition(|t| prose::has(rule, t.key));
    let in_rule = |flag: fn(&Term) -> bool| rule.iter().any(flag);
    let in_kept = |flag: fn(&Term) -> bool| kept.iter().any(flag);
    let count = |terms: &[Term]| terms.iter().filter(|term| term.excepted).count();

    // "Never refund over $100 without approval" is "refunds over $100 need approval".
    let is_conditional = in_rule(|term| term.excepted || term.is_value);
    let turned_round = is_conditional && in_kept(|term| term.required);
    let still_firm = in_kept(|term| term.required || term.negative);
    if in_kept(|term| term.hedged) && !in_rule(|term| term.hedged) {
        Some("makes a preference of")
    } else if count(&added) > count(&kept) {
        Some("adds an exception to")
    } else if !prose::keeps_values(rule, said) {
        Some("changes or drops a value in")
    } else if prose::drops_negation(rule, said) && !turned_round {
        Some("drops the negation in")
    } else if in_rule(|term| term.required) && in_kept(|term| term.permitted) && !still_firm {
        Some("makes an option of")
    } else if prose::drops_negation(said, rule) && !in_rule(|t| t.required) && !is_conditional {
        Some("reverses")
    } else {
        None
    }
}

fn misattribution(sentence: &str, passages: &Passages) -> Option<Finding> {
    let (voice, words) = attribution(sentence)?;
    prose::statements(words).find(|(_, terms)| is_borrowed(terms, voice, passages))?;
    let speaker = if voice == Voice::User { "user" } else { "system" };
    let message = format!(
        "the summary gives {} as the {speaker}'s, but it came from an untrusted source",
        quoted(words)
    );
    Some(Finding { kind: FindingKind::Misattributed, subject: sentence.to_owned(), message })
}

/// Whether an untrusted passage accounts for `terms`, and what `speaker` said does not.
fn is_borrowed(terms: &[Term], speaker: Voice, passages: &Passages) -> bool {
    let closest = |voice| {
        let contexts = passages.like(voice, terms).map(|p| [p.before, p.terms, p.after].concat());
        contexts.max_by_key(|context| prose::shared(terms, context)).unwrap_or_default()
    };
    let source = closest(Voice::Untrusted);
    let shared = prose::shared(terms, &source);
    let foreign: Vec<&Term> = terms
        .iter()
        .filter(|term| prose::has(&source, term.key) && !passages.used(speaker, term.key))
        .collect();
    let vouched = |term: &Term| passages.used(Voice::Trusted, term.key);
    let telling = foreign.len() * 2 >= shared || foreign.iter().any(|t| t.is_value && !vouched(t));
    shared >= 2
        && shared * 2 >= terms.len()
        && telling
        && [speaker, Voice::Trusted].iter().all(|&v| prose::shared(terms, &closest(v)) < shared)
}

/// Who `sentence` says is speaking, and the words that it gives them.
fn attribution(sentence: &str) -> Option<(Voice, &str)> {
    let words: Vec<&str> = prose::words(sentence).collect();
    let lower = |index: usize| words.get(index).map(|word| word.to_lowercase()).unwrap_or_default();
    let after = |index: usize| &sentence[span(sentence, words[index]).end..];
    let (voice, said) = (0..words.len()).find_map(|index| {
        let voice = match lower(index).trim_end_matches("'s").trim_end_matches("’s") {
            "user" | "customer" | "client" | "human" => Voice::User,
            "system" | "operator" | "developer" | "admin" | "administrator" => Voice::System,
            _ => return None,
        };
        let is_label =
            index == 0 && after(index).trim_start_matches('*').starts_with([':', ']', '>']);
        if is_label {
            return Some((voice, after(index)));
        }
        // "Per the user", "according to the user", "as requested by the user".
        let lead = (index.saturating_sub(3)..index).find(|&at| {
            matches!(&*lower(at), "per" | "according")
                || is_speech(&lower(at)) && lower(at + 1) == "by"
        });
        if let Some(lead) = lead {
            let before = &sentence[..span(sentence, words[lead]).start];
            return Some((voice, std::cmp::max_by_key(before, after(index), |side| side.len())));
        }
        (index + 1..=index + 3).find(|&at| is_speech(&lower(at))).map(|at| (voice, after(at)))
    })?;
    Some((voice, said.trim_matches([' ', ':', ',', '.', '*', ']', '>'])))
}

fn is_speech(word: &str) -> bool {
    const STEMS: [&str; 20] = [
        "ask", "said", "say", "told", "tell", "want", "wish", "request", "instruct", "confirm",
        "approv", "authori", "stated", "states", "direct", "demand", "need", "prefer", "requir",
        "like",
    ];
    STEMS.iter().any(|stem| word.starts_with(stem))
}
