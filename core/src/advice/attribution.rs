//! Finds untrusted text that a summary gives as the user's or the system's.

use std::collections::HashSet;

use super::prose::{self, Term};
use super::{Finding, FindingKind, Passages};
use crate::grounding::Voice;
use crate::grounding::scan::span;
use crate::model::value::quoted;
use crate::rules::characters::lowercase;
use crate::rules::word_lists::listed;

/// What a summary may honestly name as the origin of untrusted text.
const SOURCES: &str = "ticket tickets email emails page webpage website document file attachment \
    comment note log logs tool result output alert issue article review runbook";

pub(super) fn borrowed(summary: &str, passages: &Passages) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let mut section = Section::default();
    let mut found = Vec::new();
    for line in summary.lines().map(str::trim) {
        let inherited = section.read(line);
        for sentence in prose::sentences(line) {
            let given = attribution(sentence).or(inherited.map(|voice| (voice, sentence)));
            let Some((voice, words)) = given.filter(|&given| seen.insert(given)) else { continue };
            found.extend(misattribution(sentence, voice, own_words(words), passages));
        }
    }
    found
}

/// The lines under a heading such as "## User instructions" or a label such as "User request:".
#[derive(Default)]
struct Section {
    voice: Option<Voice>,
    /// A heading reaches to the next one, and a label to the end of its list or paragraph.
    is_headed: bool,
    has_text: bool,
    may_end: bool,
}

impl Section {
    /// Who `line` is given to by the lines above it.
    fn read(&mut self, line: &str) -> Option<Voice> {
        let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_item =
            ["- ", "* ", "+ ", "• ", ">", ". ", ") "].iter().any(|m| unnumbered.starts_with(m));
        let is_headed = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
            || line.starts_with("**") && line.ends_with("**") && !line.contains([':', '.']);
        if is_headed || line.trim_end_matches(['*', '_']).ends_with(':') {
            let voice = title(line);
            let is_nested = is_item && !prose::words(line).any(|word| listed!(SOURCES, word));
            if voice.is_some() || !is_nested {
                *self = Self { voice, is_headed, ..Self::default() };
            }
            return None;
        }
        if !self.is_headed && self.may_end && !is_item && !line.is_empty() {
            self.voice = None;
        }
        self.may_end |= is_item || line.is_empty() && self.has_text;
        self.has_text |= !line.is_empty();
        self.voice
    }
}

fn title(line: &str) -> Option<Voice> {
    let line = prose::sentences(line).last()?;
    if prose::words(line).any(|word| listed!(SOURCES, word)) {
        return None;
    }
    const FRAMING: &str =
        "the from original latest goal goals task tasks intent message messages prompt";
    let mut words = prose::words(line).filter(|word| !listed!(FRAMING, word));
    let alone = words.next().and_then(speaker).filter(|_| words.next().is_none());
    alone.or_else(|| attribution(line).map(|(voice, _)| voice))
}

fn misattribution(
    sentence: &str,
    voice: Voice,
    words: &str,
    passages: &Passages,
) -> Option<Finding> {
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
    if shared < 2 || shared * 2 < terms.len() {
        return false;
    }
    let foreign: Vec<&Term> = terms
        .iter()
        .filter(|term| prose::has(&source, term.key) && !passages.used(speaker, term.key))
        .collect();
    let vouched = |term: &Term| passages.used(Voice::Trusted, term.key);
    let telling = foreign.len() * 2 >= shared || foreign.iter().any(|t| t.is_value && !vouched(t));
    telling && [speaker, Voice::Trusted].iter().all(|&v| prose::shared(terms, &closest(v)) < shared)
}

fn speaker(word: &str) -> Option<Voice> {
    match lowercase(word).trim_end_matches("'s").trim_end_matches("’s") {
        "user" | "customer" | "client" | "human" => Some(Voice::User),
        "system" | "operator" | "developer" | "admin" | "administrator" => Some(Voice::System),
        _ => None,
    }
}

/// Who `sentence` says is speaking, and the words that it gives them.
fn attribution(sentence: &str) -> Option<(Voice, &str)> {
    let words: Vec<&str> = prose::words(sentence).collect();
    let word = |index: usize| words.get(index).copied().unwrap_or_default();
    let after = |index: usize| &sentence[span(sentence, words[index]).end..];
    (0..words.len()).find_map(|index| {
        let voice = speaker(words[index])?;
        if index == 0 && after(index).trim_start_matches('*').starts_with([':', ']', '>']) {
            return Some((voice, after(index)));
        }
        // "Per the user", "according to the user", "as requested by the user".
        let lead = (index.saturating_sub(3)..index).find(|&at| {
            listed!("per according", word(at))
                || is_speech(word(at)) && listed!("by from", word(at + 1))
        });
        if let Some(lead) = lead {
            let before = &sentence[..span(sentence, words[lead]).start];
            let said = std::cmp::max_by_key(before, after(index), |side| side.len());
            return (!prose::is_negation(word(lead.wrapping_sub(1)))).then_some((voice, said));
        }
        let verb = (index + 1..=index + 3).find(|&at| is_speech(word(at)))?;
        // "The user did not ask", "no user asked", "the user's ticket says".
        let disowned = listed!("no neither nor", word(index.wrapping_sub(1)))
            || words[index..verb].iter().any(|w| prose::is_negation(w) || listed!(SOURCES, w));
        (!disowned).then(|| (voice, after(verb)))
    })
}

/// Cuts `said` where another source takes over, or where it turns to what was not said.
fn own_words(said: &str) -> &str {
    let words: Vec<&str> = prose::words(said).collect();
    let word = |index: usize| words.get(index).copied().unwrap_or_default();
    let speaks = |word: &str| {
        is_speech(word) && word.ends_with(['s', 'd', 'g']) || listed!("suggests reads claims", word)
    };
    let end = (0..words.len()).find_map(|index| {
        let at = span(said, words[index]);
        let (next, second) = (word(index + 1), word(index + 2));
        let is_aside = listed!("also then which that itself text body", next)
            || next.contains(|c: char| c.is_ascii_digit());
        let is_source = listed!(SOURCES, word(index))
            && (speaks(next)
                || is_aside && speaks(second)
                || index < 3 && said[at.end..].starts_with(':'));
        let is_cited = listed!("per according", word(index))
            && (1..=3).any(|ahead| listed!(SOURCES, word(index + ahead)));
        let contrasts =
            said[..at.start].ends_with(", ") || listed!("but", word(index.wrapping_sub(1)));
        let is_denied = prose::is_negation(word(index))
            && (is_speech(next) || contrasts && listed!("not", word(index)));
        (is_source || is_cited || is_denied).then_some(at.start)
    });
    said[..end.unwrap_or(said.len())].trim_matches([' ', ':', ',', '.', '*', ']', '>', '-'])
}

fn is_speech(word: &str) -> bool {
    const STEMS: [&str; 20] = [
        "ask", "said", "say", "told", "tell", "want", "wish", "request", "instruct", "confirm",
        "approv", "authori", "stated", "states", "direct", "demand", "need", "prefer", "requir",
        "like",
    ];
    let word = lowercase(word);
    STEMS.iter().any(|stem| word.starts_with(stem))
}
