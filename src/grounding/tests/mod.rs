mod provenance;
mod random;
mod spellings;
mod summaries;

use super::*;

/// A JSON object if `text` is one, and otherwise the text itself.
fn value(text: &str) -> Value {
    if text.starts_with('{') { text.parse().unwrap() } else { text.into() }
}

#[derive(Default)]
struct Run {
    lexicon: Lexicon,
    passages: Passages,
}

impl Run {
    fn shown(voice: Voice, body: &str) -> Self {
        let mut run = Self::default();
        run.hear(voice, "{}", body);
        run
    }

    fn hear(&mut self, voice: Voice, args: &str, body: &str) {
        self.hear_values(voice, &value(args), &value(body));
    }

    fn hear_values(&mut self, voice: Voice, args: &Value, body: &Value) {
        let mut heard = Heard { args, fields: Vec::new(), keys: Vec::new() };
        body.leaves(&mut |steps, value| {
            let mut keys = steps.iter().filter_map(|step| match step {
                crate::value::Step::Key(key) => Some(*key),
                crate::value::Step::Index(_) => None,
            });
            heard.keys.extend(keys.clone().filter(|_| voice != Voice::Computed));
            heard.fields.push(Field { name: keys.next_back().unwrap_or_default(), value, voice });
        });
        self.lexicon.hear(&heard);
        self.passages.hear(&heard);
    }

    /// Each ungrounded value as `kind value`, joined by ` | `.
    fn flags(&self, words: &str) -> String {
        let flags = self.lexicon.check(&value(words));
        let flags: Vec<_> = flags.iter().map(|f| format!("{} {}", f.kind, f.value)).collect();
        flags.join(" | ")
    }
}

/// Runs every row before it fails, so that one run shows all that is wrong.
#[track_caller]
fn table<Row: std::fmt::Debug>(rows: &[Row], outcome: impl Fn(&Row) -> (String, &str)) {
    let wrong = rows.iter().filter_map(|row| {
        let (got, wanted) = outcome(row);
        (got != wanted).then(|| format!("{row:?} gave {got:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
