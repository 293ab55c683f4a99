//! Compares a reply with the one that the release gave.
//!
//! A reply may have more fields, at any depth, except inside a host's own data, and a recall's text
//! may give dates and say that more exist. All else must be
//! equal, numbers as they are written, but for these stand-ins:
//!
//! | Pinned | Matches |
//! |---|---|
//! | `<id7>` | An id: the same one wherever `<id7>` stands, and no other name's |
//! | `<time>` | A time in UTC |
//! | `"<number>"` | Any number |
//! | `"<words>"` | Any text that is not empty |

use hearsaydb::Value;

const ID_DIGITS: usize = 64;
const WORDS: &str = "<words>";
const NUMBER: &str = "<number>";
/// What a host stored comes back with nothing added.
const HOST_DATA: [&str; 3] = ["args", "body", "value"];

/// The id that each `<idN>` has stood for.
#[derive(Default)]
pub struct Ids(Vec<(String, String)>);

impl Ids {
    /// Puts ids in place of `<id7>`, of `<ID7>` in upper case, and of `<id7:short>` as a prefix.
    pub fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (name, id)| {
            text.replace(name, id)
                .replace(&name.to_uppercase(), &id.to_uppercase())
                .replace(&name.replace('>', ":short>"), &id[..12])
        })
    }

    /// Each way in which `reply` falls short of `pinned`.
    pub fn compare(&mut self, pinned: &Value, reply: &Value) -> Vec<String> {
        let mut faults = Vec::new();
        self.compare_at("", pinned, reply, &mut faults);
        faults
    }

    fn compare_at(&mut self, at: &str, pinned: &Value, reply: &Value, faults: &mut Vec<String>) {
        let holds = match (pinned, reply) {
            (Value::Object(old), Value::Object(new)) => {
                for (key, old) in old {
                    match new.get(key) {
                        Some(new) => self.compare_at(&format!("{at}/{key}"), old, new, faults),
                        None => faults.push(format!("{at}/{key} is missing")),
                    }
                }
                let is_claim = at.ends_with("/fields") && !old.values().any(is_scratchpad_entry);
                let is_data = is_claim || at.split('/').any(|key| HOST_DATA.contains(&key));
                !is_data || new.keys().all(|key| old.contains_key(key))
            }
            (Value::Array(old), Value::Array(new)) => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    self.compare_at(&format!("{at}/{index}"), old, new, faults);
                }
                old.len() == new.len()
            }
            (Value::String(old), Value::Number(_)) => old == NUMBER,
            (Value::String(old), Value::String(new)) if old == WORDS => !new.is_empty(),
            (Value::String(old), Value::String(new)) if at.ends_with("/text") => {
                self.matches(old, &without_additions(new))
            }
            (Value::String(old), Value::String(new)) => self.matches(old, new),
            _ => pinned.to_string() == reply.to_string(),
        };
        if !holds {
            faults.push(format!("{at} was {pinned}, and is now {reply}"));
        }
    }

    fn matches(&mut self, mut pinned: &str, mut text: &str) -> bool {
        loop {
            let (old, new) = if let Some(name) = name_at(pinned) {
                match id_at(text) {
                    Some(id) if self.bind(name, id) => (name.len(), id.len()),
                    _ => return false,
                }
            } else if let Some(time) = time_at(text).filter(|_| pinned.starts_with("<time>")) {
                ("<time>".len(), time.len())
            } else {
                match pinned.chars().next() {
                    Some(next) if text.starts_with(next) => (next.len_utf8(), next.len_utf8()),
                    next => return next.is_none() && text.is_empty(),
                }
            };
            (pinned, text) = (&pinned[old..], &text[new..]);
        }
    }

    fn bind(&mut self, name: &str, id: &str) -> bool {
        match self.0.iter().find(|known| known.0 == name || known.1 == id) {
            Some(known) => known.0 == name && known.1 == id,
            None => {
                self.0.push((name.to_owned(), id.to_owned()));
                true
            }
        }
    }

    /// `value`, which stood under `key`, with stand-ins for what may differ another time.
    pub fn pin(&mut self, key: &str, value: &Value) -> Value {
        match (key, value) {
            (_, Value::Object(fields)) => Value::Object(
                fields.iter().map(|(key, value)| (key.clone(), self.pin(key, value))).collect(),
            ),
            (_, Value::Array(items)) => items.iter().map(|item| self.pin(key, item)).collect(),
            ("age_ms" | "file_bytes", Value::Number(_)) => NUMBER.into(),
            // A claim's reasons are codes, and a decision's are sentences.
            ("reasons", Value::String(text)) if text.contains(' ') => WORDS.into(),
            ("message" | "summary" | "notes" | "place", Value::String(text))
                if !text.is_empty() =>
            {
                WORDS.into()
            }
            (_, Value::String(text)) => self.pin_text(text).into(),
            _ => value.clone(),
        }
    }

    fn pin_text(&mut self, mut text: &str) -> String {
        let mut pinned = String::new();
        while let Some(next) = text.chars().next() {
            let (old, new) = match (id_at(text), time_at(text)) {
                (Some(id), _) => (id.len(), self.name_of(id)),
                (_, Some(time)) => (time.len(), "<time>".to_owned()),
                _ => (next.len_utf8(), next.to_string()),
            };
            pinned += &new;
            text = &text[old..];
        }
        pinned
    }

    fn name_of(&mut self, id: &str) -> String {
        let known = self.0.iter().find(|known| known.1 == id).map(|known| known.0.clone());
        let name = known.unwrap_or_else(|| format!("<id{}>", self.0.len() + 1));
        assert!(self.bind(&name, id), "{name} is taken");
        name
    }
}

/// A recall's text, less each claim's date and the line that says that more exist.
fn without_additions(text: &str) -> String {
    const MORE: &str = "[more claims exist under this key]";
    if text == MORE {
        return "[no claims]".into();
    }
    let undated = |line: &str| match line.split_once(" filed=\"") {
        Some((start, rest)) if line.starts_with("[claim ") => {
            format!("{start}{}", rest.split_once('"').unwrap().1)
        }
        _ => line.to_owned(),
    };
    text.split('\n').filter(|line| *line != MORE).map(undated).collect::<Vec<_>>().join("\n")
}

fn is_scratchpad_entry(value: &Value) -> bool {
    !value["age_ms"].is_null()
}

fn name_at(text: &str) -> Option<&str> {
    let digits = text.strip_prefix("<id")?.split_once('>')?.0;
    digits.parse::<u32>().ok().map(|_| &text[.."<id>".len() + digits.len()])
}

fn id_at(text: &str) -> Option<&str> {
    text.get(..ID_DIGITS).filter(|id| id.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f')))
}

fn time_at(text: &str) -> Option<&str> {
    let time = &text[..=text.bytes().take(32).position(|c| c == b'Z')?];
    let is_time = time.starts_with(|c: char| c.is_ascii_digit());
    (is_time && time.parse::<jiff::Timestamp>().is_ok()).then_some(time)
}

#[test]
fn a_reply_may_gain_fields_and_change_in_no_other_way() {
    let [a, b] = ["a", "b"].map(|digit| digit.repeat(ID_DIGITS));
    for (pinned, reply, holds) in [
        (r#"{"a":{"b":1}}"#, r#"{"a":{"b":1,"c":2},"d":3}"#, true),
        (r#"{"a":null}"#, "{}", false),
        (r#"{"args":{"a":1}}"#, r#"{"args":{"a":1,"b":2}}"#, false),
        (r#"{"fields":{"a":1}}"#, r#"{"fields":{"a":1,"b":null}}"#, false),
        ("[1]", "[1,2]", false),
        ("1.50", "1.5", false),
        (r#""7""#, "7", false),
        (r#""deny""#, r#""deny!""#, false),
        (r#"["<words>","<number>"]"#, r#"["any",3]"#, true),
        (r#""<words>""#, r#""""#, false),
        (r#""at <time>.""#, r#""at 2024-05-01T10:00:00.5Z.""#, true),
        (r#""<time>""#, r#""noon""#, false),
        (r#"["<id1>","[<id1> <id2>]"]"#, &format!(r#"["{a}","[{a} {b}]"]"#), true),
        (r#"["<id1>","<id1>"]"#, &format!(r#"["{a}","{b}"]"#), false),
        (r#"["<id1>","<id2>"]"#, &format!(r#"["{a}","{a}"]"#), false),
    ] {
        let faults = Ids::default().compare(&pinned.parse().unwrap(), &reply.parse().unwrap());
        assert_eq!(faults.is_empty(), holds, "{pinned} and {reply}: {faults:?}");
    }
}
