//! Reads recorded conversations into one list of events, whichever API logged them.
//!
//! The fuzzer includes this file by path, so it names only `hearsaydb` and the standard library,
//! and gives the paths of its modules in full.

#[path = "transcript/message.rs"]
mod message;
#[path = "transcript/pending.rs"]
mod pending;

use hearsaydb::Value;

use message::Reader;

/// The keys under which a conversation keeps its messages.
const MESSAGE_KEYS: [&str; 2] = ["messages", "traj"];

/// One conversation.
#[derive(Debug, Default)]
pub struct Transcript {
    /// Every tool call, in order.
    pub calls: Vec<ToolCall>,
    pub events: Vec<Event>,
    /// What the reader could not place, and what it did with it.
    pub warnings: Vec<String>,
}

/// A tool call that the model made in the message at index `step`.
#[derive(Debug)]
pub struct ToolCall {
    pub step: usize,
    pub name: String,
    pub args: Value,
}

/// Something that entered the model's context. `call` is an index into [`Transcript::calls`].
#[derive(Debug)]
pub enum Event {
    System(String),
    User(String),
    Reply {
        step: usize,
        text: String,
    },
    Call {
        call: usize,
    },
    Result {
        call: usize,
        body: Value,
        failed: bool,
    },
    /// Content whose author the log does not establish.
    Unattributed(Value),
}

/// Reads every conversation in a JSON document or in JSON Lines.
pub fn parse(text: &str) -> Result<Vec<Transcript>, String> {
    let items = items(text.trim_start_matches('\u{feff}'))?;
    let is_conversation = |item: &Item| messages_of(&item.value).is_some();
    if !items.first().is_some_and(is_conversation) {
        return Ok(vec![read(&Value::Null, items.iter().map(|item| &item.value))?]);
    }
    let conversation = |item: &Item| {
        let messages = messages_of(&item.value).ok_or("expected a list of messages")?;
        read(&item.value["system"], messages.iter())
    };
    let placed = |item: &Item| conversation(item).map_err(|cause| format!("{}{cause}", item.place));
    items.iter().map(placed).collect()
}

/// A message or a conversation at the top of a file, and the words that locate it in an error.
struct Item {
    place: String,
    value: Value,
}

fn items(text: &str) -> Result<Vec<Item>, String> {
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).peekable();
    let (_, first) = *lines.peek().ok_or("the file is empty")?;
    match text.parse() {
        Ok(Value::Array(values)) => {
            let item = |(index, value)| Item { place: format!("conversation {index}: "), value };
            Ok(values.into_iter().enumerate().map(item).collect())
        }
        Ok(value) => Ok(vec![Item { place: String::new(), value }]),
        Err(cause) if first.parse::<Value>().is_err() => Err(cause.to_string()),
        Err(_) => lines
            .map(|(number, line): (usize, &str)| match line.parse() {
                Ok(value) => Ok(Item { place: format!("line {number}: "), value }),
                Err(cause) => Err(format!("line {number}: {cause}")),
            })
            .collect(),
    }
}

fn messages_of(conversation: &Value) -> Option<&[Value]> {
    let listed = || MESSAGE_KEYS.iter().find_map(|key| conversation[*key].as_array());
    conversation.as_array().or_else(listed)
}

fn read<'v>(
    system: &Value,
    messages: impl ExactSizeIterator<Item = &'v Value>,
) -> Result<Transcript, String> {
    if messages.len() == 0 {
        return Err("the list of messages is empty".to_owned());
    }
    let mut reader = Reader::default();
    reader.system(system)?;
    for (step, message) in messages.enumerate() {
        reader.message(step, message).map_err(|cause| format!("message {step}: {cause}"))?;
    }
    Ok(reader.finish())
}
