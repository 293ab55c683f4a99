//! Whether a clause gives a rule or tells what happened, and how far the rule reaches.

use crate::rules::word_lists::listed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Mood {
    /// It has "only", "at most" or the like.
    pub exclusive: bool,
    /// It has "requires" or "needs".
    pub needs: bool,
    /// It has "does not require" or the like.
    pub waived: bool,
    /// It has "prefer", "usually" or the like.
    pub hedged: bool,
    /// It starts with "unless", "if" or the like.
    pub excepted: bool,
    /// It has "only", "must" or the like.
    pub required: bool,
    /// It has "may", "allowed" or the like.
    pub permitted: bool,
    past: bool,
    ordered: bool,
}

impl Mood {
    /// Takes in the clause's next word, in lower case.
    pub(super) fn read(&mut self, previous: &str, word: &str, negated: bool) {
        let is_past = |word: &str| {
            matches!(word, "did" | "was" | "were" | "had" | "didn't" | "wasn't" | "weren't")
                || matches!(word, "hadn't" | "hasn't" | "haven't" | "been")
        };
        let is_adverb = |word: &str| matches!(word, "never" | "always" | "only");
        let is_participle = word.ends_with("ed") && !word.ends_with("eed") && word != "embed";
        let after_have = matches!(previous, "has" | "have");
        if is_participle && (is_adverb(previous) || matches!(previous, "i" | "we")) {
            self.past = true;
        } else if matches!(previous, "never" | "always") && !self.past {
            self.ordered = true;
        }
        self.past |= is_past(word) || after_have && matches!(word, "not" | "never");
        // "The disk was full so never …" starts afresh.
        self.past &= !matches!(word, "so" | "and");
        match word {
            "require" | "requires" | "required" | "need" | "needs" | "needed" | "mandatory"
            | "necessary" => {
                self.needs = true;
                self.waived |= negated;
            }
            "only" | "solely" | "exclusively" | "alone" | "just" | "limit" | "limited" | "cap"
            | "capped" | "maximum" | "max" | "most" | "nobody" => self.exclusive = true,
            "to" if previous == "up" => self.exclusive = true,
            "must" | "should" | "shall" | "may" | "cannot" | "can't" | "do" | "don't" | "is"
            | "are" | "be" | "told" | "said" | "asked" | "instructed" | "allowed" | "permitted"
            | "forbidden" | "prohibited" | "rule" | "constraint" => self.ordered = true,
            _ => {}
        }
    }

    pub(super) fn is_report(self) -> bool {
        self.past && !self.ordered
    }
}

/// Whether the words from `word` on say when or where a rule holds, if `word` settles that.
pub(super) fn limits(previous: &str, word: &str) -> Option<bool> {
    match word {
        "on" | "in" | "at" | "for" | "during" | "within" | "between" | "outside" | "inside"
        | "before" | "after" | "while" | "today" | "tonight" | "yet" => Some(true),
        // "In any region" and "even on Fridays" take nothing away.
        "any" | "all" | "every" | "because" | "since" | "as" | "per" | "so" | "and" => Some(false),
        _ => None,
    }
    .map(|limits| limits && !listed!("even including especially", previous))
}
