//! Reduces a sentence to its terms, and to what is denied, hedged or excepted in it.

use std::borrow::Cow;
use std::ops::Range;

use super::mood::{self, Mood};
use crate::grounding::meaning::{Key, Meaning};
use crate::grounding::scan::{self, Depth};
use crate::rules::characters::{is_alphanumeric, lowercase};

/// A longer sentence is read as several, which bounds the cost of comparing two.
const MOST_TERMS: usize = 64;

/// A longer stretch with no end of a sentence is cut at a space, which bounds the memory to read it.
const SENTENCE_BYTES: usize = 64 << 10;

/// A content word's stem, or a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Term {
    pub key: Key,
    pub is_value: bool,
    /// It is in a clause with a negation.
    pub negative: bool,
    /// It is the word that the negation is about.
    pub denied: bool,
    /// It is the first term of its clause.
    pub opens: bool,
    /// It follows "on", "during" or the like.
    pub limiting: bool,
    pub mood: Mood,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Negation,
    Hedge,
    Exception,
    Contrast,
    Requirement,
    Permission,
    Filler,
    Content,
}

fn role(word: &str) -> Role {
    match word {
        "no" | "not" | "never" | "cannot" | "non" | "nor" | "neither" | "none" | "nothing"
        | "dont" | "cant" | "prohibited" | "forbidden" | "banned" | "disallowed" | "unable"
        | "refuse" => Role::Negation,
        _ if word.ends_with("n't") => Role::Negation,
        "prefer" | "prefers" | "preferred" | "preferably" | "preference" | "ideally" | "try"
        | "tries" | "avoid" | "usually" | "generally" | "normally" | "typically" | "rarely"
        | "mostly" | "sometimes" | "discouraged" | "recommended" | "encouraged" | "optional"
        | "consider" | "suggested" | "rather" => Role::Hedge,
        "unless" | "except" | "without" | "if" | "until" | "when" | "whenever" | "where" => {
            Role::Exception
        }
        "but" | "however" | "although" | "though" | "otherwise" | "whereas" => Role::Contrast,
        "only" | "must" | "always" | "require" | "requires" | "required" | "need" | "needs"
        | "mandatory" | "limit" | "limited" | "capped" | "cap" | "maximum" | "max" | "most" => {
            Role::Requirement
        }
        "may" | "can" | "could" | "might" | "allow" | "allows" | "allowed" | "permit"
        | "permits" | "permitted" | "fine" | "ok" | "okay" => Role::Permission,
        "a" | "an" | "the" | "is" | "are" | "was" | "were" | "be" | "been" | "being" | "am"
        | "do" | "does" | "did" | "has" | "have" | "had" | "will" | "would" | "shall"
        | "should" | "to" | "of" | "in" | "on" | "at" | "by" | "for" | "from" | "with" | "as"
        | "and" | "or" | "that" | "this" | "these" | "those" | "it" | "its" | "i" | "me" | "my"
        | "we" | "us" | "our" | "you" | "your" | "they" | "them" | "their" | "he" | "she"
        | "his" | "her" | "there" | "which" | "who" | "than" | "then" | "so" | "any" | "all"
        | "each" | "every" | "per" | "also" | "please" | "ever" | "into" | "up" | "such"
        | "able" | "available" | "get" | "make" | "made" | "about" | "unfortunately" | "user"
        | "users" | "customer" | "customers" | "agent" => Role::Filler,
        _ => Role::Content,
    }
}

/// Cuts endings roughly: it only has to give one stem for the forms of one word.
fn stem(word: &str) -> &str {
    const ENDINGS: [&str; 16] = [
        "ications", "ication", "ations", "ation", "ments", "ment", "able", "ing", "ied", "ies",
        "ed", "es", "al", "ly", "s", "y",
    ];
    let cut = ENDINGS.iter().find_map(|end| word.strip_suffix(end).filter(|rest| rest.len() > 2));
    let stem = cut.unwrap_or(word);
    let stem = stem.strip_suffix('e').filter(|rest| rest.len() > 2).unwrap_or(stem);
    let stem = match stem.as_bytes() {
        [_, .., a, b] if a == b && b.is_ascii() => &stem[..stem.len() - 1],
        _ => stem,
    };
    match stem {
        "mor" | "abov" | "exce" | "exceed" | "beyond" | "greater" => "over",
        "les" | "below" | "fewer" => "under",
        "modif" | "alter" | "amend" | "edit" => "chang",
        "bought" | "buy" => "purchas",
        "delet" | "eras" => "remov",
        "disclos" | "reve" | "reveal" => "shar",
        "baggag" | "luggag" => "bag",
        "sent" => "send",
        "paid" => "pay",
        _ => stem,
    }
}

/// The sentences, lines and list items of `text`.
pub(super) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    let pieces = std::iter::from_fn(move || {
        let ends = |&(at, c): &(usize, char)| match c {
            '\n' | '。' | '！' | '？' => true,
            '.' | '!' | '?' | ';' => {
                let after =
                    rest[at + 1..].strip_prefix(['"', '”', '\'']).unwrap_or(&rest[at + 1..]);
                after.starts_with(char::is_whitespace)
            }
            ' ' => at >= SENTENCE_BYTES,
            _ => at >= 2 * SENTENCE_BYTES,
        };
        let end = rest.char_indices().find(ends).map_or(rest.len(), |(at, c)| at + c.len_utf8());
        let (sentence, after) = rest.split_at(end);
        rest = after;
        Some(sentence).filter(|sentence| !sentence.is_empty())
    });
    pieces.map(str::trim).filter(|sentence| !sentence.is_empty())
}

/// The words of `text`, as slices of it. Each ideograph is a word.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_ideograph = |c: char| ('\u{3040}'..'\u{a000}').contains(&c);
    text.split(|c: char| !is_alphanumeric(c) && c != '\'' && c != '’')
        .flat_map(move |word| word.split_inclusive(is_ideograph))
        .map(|word| word.trim_matches(['\'', '’']))
        .filter(|word| !word.is_empty())
}

/// The terms of each sentence of `text` that has any.
pub(super) fn statements(text: &str) -> impl Iterator<Item = (&str, Vec<Term>)> {
    sentences(text).flat_map(|sentence| pieces(sentence).map(move |terms| (sentence, terms)))
}

/// The terms of one sentence, in several pieces if they are many.
pub(super) fn pieces(sentence: &str) -> impl Iterator<Item = Vec<Term>> + use<> {
    let all = terms(sentence);
    let starts = (0..all.len()).step_by(MOST_TERMS);
    starts.map(move |start| all[start..all.len().min(start + MOST_TERMS)].to_vec())
}

fn terms(sentence: &str) -> Vec<Term> {
    let mut values: Vec<(Range<usize>, Key)> = Vec::new();
    scan::text(sentence, Depth::Spelt, &mut |mention| {
        let counts = matches!(mention.meaning, Meaning::Number(n) if n.to_u16() > Some(1))
            && !mention.written.eq_ignore_ascii_case("both");
        if mention.stated || counts {
            values.push((scan::span(sentence, mention.written), mention.meaning.key()));
        }
    });
    let mut reader = Reader::default();
    let mut done = 0;
    for (span, key) in values {
        reader.read(sentence.get(done..span.start).unwrap_or_default());
        reader.push(key, true);
        done = done.max(span.end);
    }
    reader.read(&sentence[done..]);
    reader.end_clause();
    reader.terms
}

#[derive(Default)]
struct Reader {
    terms: Vec<Term>,
    clause: Clause,
    previous: String,
}

#[derive(Default)]
struct Clause {
    start: usize,
    /// The index of the first term after the negation.
    negation: Option<usize>,
    limiting: bool,
    mood: Mood,
}

impl Reader {
    fn read(&mut self, text: &str) {
        for (index, part) in text.split([',', ':', '(', ')', '—']).enumerate() {
            if index > 0 {
                self.end_clause();
            }
            if part.contains(is_alphanumeric) {
                let part = spelt_alike(part);
                words(&part).for_each(|word| self.word(word.strip_suffix("'s").unwrap_or(word)));
            }
        }
    }

    fn word(&mut self, word: &str) {
        self.clause.mood.read(&self.previous, word, self.clause.negation.is_some());
        self.clause.limiting = mood::limits(&self.previous, word).unwrap_or(self.clause.limiting);
        word.clone_into(&mut self.previous);
        match role(word) {
            Role::Negation => _ = self.clause.negation.get_or_insert(self.terms.len()),
            Role::Hedge => self.clause.mood.hedged = true,
            Role::Requirement => self.clause.mood.required = true,
            Role::Permission => self.clause.mood.permitted = true,
            Role::Contrast => self.end_clause(),
            Role::Exception => {
                self.end_clause();
                self.clause.mood.excepted = true;
            }
            Role::Content => self.push(key(word), false),
            Role::Filler => {}
        }
    }

    fn push(&mut self, key: Key, is_value: bool) {
        self.terms.push(Term {
            key,
            is_value,
            negative: false,
            denied: false,
            opens: self.terms.len() == self.clause.start,
            limiting: self.clause.limiting,
            mood: Mood::default(),
        });
    }

    fn end_clause(&mut self) {
        let end = self.terms.len();
        // A clause without terms, such as "Ideally,", speaks for the next one.
        if end == self.clause.start {
            return;
        }
        let clause =
            std::mem::replace(&mut self.clause, Clause { start: end, ..Clause::default() });
        for (index, term) in (clause.start..).zip(&mut self.terms[clause.start..]) {
            term.negative = clause.negation.is_some();
            term.denied = clause.negation.is_some_and(|first| index == first.min(end - 1));
            term.mood = clause.mood;
        }
    }
}

/// In lower case, and with one kind of apostrophe.
fn spelt_alike(text: &str) -> Cow<'_, str> {
    let lower = lowercase(text);
    if lower.chars().any(|c| c == '’') { lower.replace('’', "'").into() } else { lower }
}

/// The key of a content word in lower case.
pub(super) fn key(word: &str) -> Key {
    Key::word(stem(word))
}

pub(super) fn is_negation(word: &str) -> bool {
    role(&spelt_alike(word)) == Role::Negation
}

pub(super) fn has(terms: &[Term], key: Key) -> bool {
    terms.iter().any(|term| term.key == key)
}

/// How many of `terms` are in `other`.
pub(super) fn shared(terms: &[Term], other: &[Term]) -> usize {
    terms.iter().filter(|term| has(other, term.key)).count()
}

/// Whether every value in `terms` is in `other`.
pub(super) fn keeps_values(terms: &[Term], other: &[Term]) -> bool {
    terms.iter().all(|term| !term.is_value || has(other, term.key))
}

/// Whether `other` affirms what `terms` denies.
pub(super) fn drops_negation(terms: &[Term], other: &[Term]) -> bool {
    if !terms.iter().any(|term| term.negative) {
        return false;
    }
    let having = |terms: &[Term], is_negative| {
        Vec::from_iter(
            terms.iter().filter(|term| term.negative == is_negative).map(|term| term.key),
        )
    };
    let (denied_there, affirmed_here) = (having(other, true), having(terms, false));
    let reversed =
        |key| has(other, key) && !denied_there.contains(&key) && !affirmed_here.contains(&key);
    let mut common = terms.iter().filter(|term| has(other, term.key)).peekable();
    let all_reversed = common.peek().is_some() && common.all(|term| reversed(term.key));
    all_reversed || terms.iter().any(|term| term.denied && reversed(term.key))
}
