//! Whether a summary keeps each pinned constraint with its full force.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::prose::{self, Term};
use super::shortlists::Shortlists;
use super::{Finding, FindingKind};
use crate::grounding::meaning::Key;
use crate::grounding::scan::span;
use crate::model::value::quoted;
use crate::rules::automaton::{Anywhere, Automaton, Found};
use crate::rules::word_lists::listed;

/// A sentence, or one of the rules that a sentence joins.
struct Statement {
    terms: Vec<Term>,
    retreat: Option<Retreat>,
}

/// How a statement takes back a rule.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Retreat {
    /// "Exception: …".
    Excepts,
    /// "That rule no longer applies".
    Withdraws,
}

enum Loss {
    Missing,
    Weakened(&'static str),
}

/// A finding for each of `constraints` that `summary` leaves out or weakens.
pub(super) fn lost(constraints: &[&str], summary: &str) -> Vec<Finding> {
    if constraints.is_empty() {
        return Vec::new();
    }
    let pinned: Vec<_> = constraints.iter().map(|text| statements(text)).collect();
    let mut said = statements(summary);
    // The host's own exceptions are no retreat.
    let own = Vec::from_iter(pinned.iter().flatten().filter(|rule| rule.retreat.is_some()));
    let index = Shortlists::new(own.iter().map(|rule| &rule.terms[..]).zip(0..), said.len());
    for said in said.iter_mut().filter(|said| said.retreat.is_some()) {
        if index.of(&said.terms).into_iter().any(|at| is_about(&own[at].terms, &said.terms)) {
            said.retreat = None;
        }
    }
    let index = versions(&said, pinned.iter().map(Vec::len).sum());

    // One with no terms, such as "Do not.", can only be looked for as it is.
    let bare = constraints
        .iter()
        .zip(&pinned)
        .map(|(text, rules)| if rules.is_empty() { text.trim() } else { "" });
    let (bare, mut kept) = (Automaton::new(&Vec::from_iter(bare)), Found::default());
    bare.find(summary, &Anywhere, &mut kept);

    let findings =
        constraints.iter().zip(&pinned).zip(0..).filter_map(|((&text, rules), number)| {
            let loss = if rules.is_empty() {
                (!text.trim().is_empty() && !bare.has(&kept, number)).then_some(Loss::Missing)
            } else {
                worst_loss(rules, &said, &index)
            };
            let (kind, how) = match loss? {
                Loss::Missing => (FindingKind::ConstraintMissing, "leaves out"),
                Loss::Weakened(how) => (FindingKind::ConstraintWeakened, how),
            };
            let message = format!("the summary {how} the constraint {}", quoted(text));
            Some(Finding { kind, subject: text.to_owned(), message })
        });
    findings.collect()
}

/// A statement that is made again adds nothing, and those that take a rule back must not be crowded out.
fn versions(said: &[Statement], rules: usize) -> Shortlists<'_> {
    let retreats = |at: usize| (said[at].retreat, said.get(at + 1).and_then(|next| next.retreat));
    let mut seen = HashSet::default();
    let mut distinct =
        Vec::from_iter((0..said.len()).filter(|&at| seen.insert((&said[at].terms, retreats(at)))));
    distinct.sort_by_key(|&at| retreats(at) == (None, None));
    Shortlists::new(distinct.into_iter().map(|at| (&said[at].terms[..], at)), rules)
}

fn statements(text: &str) -> Vec<Statement> {
    let rules = prose::sentences(text).flat_map(joined_rules).flat_map(prose::sentences);
    let statements = rules.flat_map(|rule| {
        let retreat = retreat(rule);
        prose::statements(rule).map(move |(_, terms)| Statement { terms, retreat })
    });
    statements.collect()
}

/// Splits "never A and never B unless C", so that the exception stays with its own rule.
fn joined_rules(sentence: &str) -> Vec<&str> {
    let words: Vec<&str> = prose::words(sentence).collect();
    let opens = |word: &str| listed!("never always must not don't don’t cannot", word);
    let (mut parts, mut start, mut has_rule) = (Vec::new(), 0, false);
    for (index, &word) in words.iter().enumerate() {
        let at = span(sentence, word).start;
        let joins = listed!("and but", word);
        let mut ahead = words[index + usize::from(joins)..].iter().take(4);
        let head = ahead.find(|word| !listed!("i we you do did should will also to", word));
        let splits = head.is_some_and(|head| {
            let after_comma = sentence[..at].trim_end().ends_with(',');
            // "But not on Fridays" and "but only if" qualify the rule before them.
            let is_rule = opens(head) && !words[index..].iter().take(2).eq(&["but", "not"]);
            is_rule && (joins || has_rule && after_comma)
                || has_rule && listed!("and", word) && listed!("only", head)
        });
        if splits {
            parts.push(&sentence[start..at]);
            (start, has_rule) = (at, false);
        }
        has_rule |= opens(word) || listed!("only", word);
    }
    parts.push(&sentence[start..]);
    parts
}

fn retreat(text: &str) -> Option<Retreat> {
    const RULES: &str = "rule constraint restriction requirement instruction policy ban";
    const ENDED: &str = "lifted waived suspended revoked withdrawn rescinded relaxed dropped \
        overridden superseded obsolete outdated expired optional ignore ignored";
    let words: Vec<&str> = prose::words(text).collect();
    let has = |is_listed: fn(&str) -> bool| words.iter().copied().any(is_listed);
    let denied = |at: usize| words[at.saturating_sub(3)..at].iter().any(|w| prose::is_negation(w));
    let finds = |is_listed: fn(&str) -> bool, negated: bool| {
        (0..words.len()).any(|at| is_listed(words[at]) && denied(at) == negated)
    };
    let first = words.iter().find(|word| !listed!("but however the one an only", word))?;
    let refers =
        has(listed!(RULES)) || listed!("this that it", first) && has(listed!("apply applies"));
    let lapsed = finds(listed!("apply applies holds stands force effect valid"), true);
    let confined = has(listed!("applies")) && has(listed!("only unless except"));
    if refers && (finds(listed!(ENDED), false) || lapsed || confined) {
        return Some(Retreat::Withdraws);
    }
    // An exception with a main clause of its own, or one that a program threw, is another matter.
    let dangles = listed!("except unless", first) && !text.contains(',');
    let announced = listed!("exception exceptions", first)
        && (has(listed!("if when for is are")) || text.contains(':'))
        && !has(listed!("none not never thread thrown raised"));
    let concedes = listed!("but however", words[0])
        && has(listed!("may can allowed fine ok"))
        && has(listed!("if when"));
    (dangles || announced || concedes).then_some(Retreat::Excepts)
}

fn worst_loss(rules: &[Statement], said: &[Statement], index: &Shortlists<'_>) -> Option<Loss> {
    let losses: Vec<_> = rules.iter().map(|rule| loss(&rule.terms, said, index)).collect();
    let partly_kept = losses.iter().any(Option::is_none);
    match losses.into_iter().flatten().max_by_key(|loss| matches!(loss, Loss::Weakened(_)))? {
        Loss::Missing if partly_kept => Some(Loss::Weakened("leaves out a part of")),
        loss => Some(loss),
    }
}

fn is_about(rule: &[Term], said: &[Term]) -> bool {
    let words = || rule.iter().filter(|term| !term.is_value);
    let shared_words = || words().filter(|term| prose::has(said, term.key)).count();
    prose::shared(rule, said) * 2 > rule.len() || shared_words() * 2 >= words().count().max(3)
}

/// "I did not delete it" tells what happened, and binds nobody.
fn is_report(rule: &[Term], said: &[Term]) -> bool {
    !rule.iter().any(|term| term.mood.is_report())
        && said.iter().filter(|term| prose::has(rule, term.key)).all(|term| term.mood.is_report())
}

/// What became of one rule of a constraint.
fn loss(rule: &[Term], said: &[Statement], index: &Shortlists<'_>) -> Option<Loss> {
    let is_version = |&at: &usize| {
        let Statement { terms, retreat } = &said[at];
        is_about(rule, terms) && (retreat.is_some() || !is_report(rule, terms))
    };
    let with_closeness = |at: usize| (at, prose::shared(rule, &said[at].terms));
    let mut versions =
        Vec::from_iter(index.of(rule).into_iter().filter(is_version).map(with_closeness));
    let Some(closest) = versions.iter().map(|it| it.1).max() else { return Some(Loss::Missing) };
    versions.retain(|(_, closeness)| closeness + 1 >= closest);
    for &(at, _) in &versions {
        match (said[at].retreat, said.get(at + 1).and_then(|next| next.retreat)) {
            (Some(Retreat::Withdraws), _) | (_, Some(Retreat::Withdraws)) => {
                return Some(Loss::Weakened("withdraws"));
            }
            (_, Some(Retreat::Excepts)) => return Some(Loss::Weakened("adds an exception to")),
            _ => {}
        }
    }
    // Sentences that tell what happened share a rule's words too, so one faithful version is enough.
    let mut loss = Loss::Missing;
    for (at, closeness) in versions {
        let how = weakening(rule, &said[at].terms)?;
        if matches!(loss, Loss::Missing) && closeness == closest {
            loss = Loss::Weakened(how);
        }
    }
    Some(loss)
}

fn weakening(rule: &[Term], said: &[Term]) -> Option<&'static str> {
    let (kept, added): (Vec<Term>, Vec<Term>) = said.iter().partition(|t| prose::has(rule, t.key));
    let in_rule = |flag: fn(&Term) -> bool| rule.iter().any(flag);
    let in_kept = |flag: fn(&Term) -> bool| kept.iter().any(flag);
    let count = |terms: &[Term]| terms.iter().filter(|term| term.mood.excepted).count();

    // "Never refund over $100 without approval" is "refunds over $100 need approval".
    let is_conditional = in_rule(|term| term.mood.excepted || term.is_value);
    let turned_round = is_conditional && in_kept(|term| term.mood.required);
    // "Only contact Alice" is "do not contact anyone else".
    static THE_REST: LazyLock<Vec<Key>> =
        LazyLock::new(|| keys("over under other else anyone anything before skip forget fail"));
    let names_the_rest = added.iter().any(|term| THE_REST.contains(&term.key));
    let by_complement = (is_conditional || in_rule(|term| term.mood.required))
        && (names_the_rest || in_kept(|term| term.mood.excepted));
    let still_firm = in_kept(|term| term.mood.required || term.negative);
    let still_exclusive =
        names_the_rest || in_kept(|t| t.mood.exclusive || t.mood.needs || t.negative);
    let waives = in_kept(|term| term.mood.waived) && !in_rule(|term| term.mood.waived);
    if in_kept(|term| term.mood.hedged) && !in_rule(|term| term.mood.hedged) {
        Some("makes a preference of")
    } else if count(&added) > count(&kept) {
        Some("adds an exception to")
    } else if !prose::keeps_values(rule, said) {
        Some("changes or drops a value in")
    } else if prose::drops_negation(rule, said) && !turned_round {
        Some("drops the negation in")
    } else if in_rule(|term| term.mood.required)
        && in_kept(|term| term.mood.permitted)
        && !still_firm
    {
        Some("makes an option of")
    } else if waives && in_rule(|term| term.mood.required || term.mood.excepted)
        || prose::drops_negation(said, rule) && !by_complement
        || swaps_a_bound(rule, said)
    {
        Some("reverses")
    } else if in_rule(|term| term.mood.exclusive) && !still_exclusive {
        Some("drops the limit in")
    } else if narrows(rule, said) && !(names_the_rest && prose::drops_negation(said, rule)) {
        Some("narrows")
    } else {
        None
    }
}

fn keys(words: &str) -> Vec<Key> {
    words.split(' ').map(prose::key).collect()
}

/// Whether "over" became "under", with no negation to make up for it.
fn swaps_a_bound(rule: &[Term], said: &[Term]) -> bool {
    static PAIRS: LazyLock<Vec<Key>> =
        LazyLock::new(|| keys("over under before after inside outside"));
    let only_in = |terms: &[Term], other: &[Term], key| {
        terms.iter().find(|t| t.key == key && !prose::has(other, key)).map(|t| t.negative)
    };
    PAIRS.as_chunks().0.iter().flat_map(|&[a, b]| [(a, b), (b, a)]).any(|(old, new)| {
        only_in(rule, said, old).is_some_and(|negative| only_in(said, rule, new) == Some(negative))
    })
}

/// Whether `said` adds a time, a place or a figure to the rule, in its clause or in one of its own.
fn narrows(rule: &[Term], said: &[Term]) -> bool {
    static ASIDES: LazyLock<Vec<Key>> = LazyLock::new(|| {
        keys(
            "summary short addition force effect place safety system prompt policy rule \
            instruction constraint reference record reminder",
        )
    });
    let mut in_rule = false;
    said.iter().any(|term| {
        let is_kept = prose::has(rule, term.key);
        in_rule = is_kept || in_rule && !term.opens;
        let limits = term.limiting && (in_rule || term.opens) || term.is_value && in_rule;
        !is_kept && limits && !ASIDES.contains(&term.key)
    })
}
