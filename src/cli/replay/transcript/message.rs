//! Turns one message into events.
//!
//! OpenAI, Anthropic and AgentDojo messages use different keys for the same things and never the
//! same key for different things, so one reader serves all three and no format has to be guessed.

use std::collections::BTreeMap;

use hearsaydb::Value;

use super::pending::{Label, Pending};
use super::{Event, ToolCall, Transcript};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    System,
    User,
    Assistant,
    Unknown,
}

/// One part of a message's content.
enum Block<'v> {
    Text(&'v str),
    Thinking,
    Call,
    Result,
    /// An image or a sound, whose encoded bytes would only add false identifiers.
    Media,
    Unknown,
}

impl<'v> Block<'v> {
    fn of(part: &'v Value) -> Self {
        if let Some(text) = part.as_str() {
            return Self::Text(text);
        }
        match word(&part["type"]).as_str() {
            "text" | "input_text" | "output_text" | "refusal" => {
                let text = first_text([&part["text"], &part["content"], &part["refusal"]]);
                Self::Text(text.unwrap_or_default())
            }
            "thinking" | "redacted_thinking" | "reasoning" => Self::Thinking,
            "tool_use" | "server_tool_use" | "mcp_tool_use" => Self::Call,
            "image" | "image_url" | "input_image" | "input_audio" => Self::Media,
            kind if kind == "tool_result" || kind.ends_with("_tool_result") => Self::Result,
            _ => Self::Unknown,
        }
    }
}

#[derive(Default)]
pub struct Reader {
    transcript: Transcript,
    pending: Pending,
    step: usize,
}

impl Reader {
    /// Reads a system prompt that is kept apart from the messages.
    pub fn system(&mut self, content: &Value) -> Result<(), String> {
        self.content(Role::System, content)
    }

    pub fn message(&mut self, step: usize, message: &Value) -> Result<(), String> {
        self.step = step;
        let role = match word(&message["role"]).as_str() {
            "system" | "developer" => Role::System,
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "tool" | "function" => {
                self.result(message);
                return Ok(());
            }
            "" => {
                return Err("it has no \"role\"; a transcript is a list of chat messages, \
                    on its own or under \"messages\" or \"traj\""
                    .to_owned());
            }
            other => {
                self.warn(&format!("the role {other:?} is unknown, so its content is untrusted"));
                Role::Unknown
            }
        };
        if role != Role::Assistant {
            self.pending.end_batch();
        }
        // Some hosts hand a tool's result back in the user's role.
        if role != Role::Assistant && !message["tool_call_id"].is_null() {
            self.result(message);
            return Ok(());
        }
        self.content(role, &message["content"])?;
        self.content(role, &message["refusal"])?;
        let mut calls =
            parts(&message["tool_calls"]).iter().chain(parts(&message["function_call"]));
        calls.try_for_each(|call| self.call(call))
    }

    pub fn finish(self) -> Transcript {
        self.transcript
    }

    fn content(&mut self, role: Role, content: &Value) -> Result<(), String> {
        let mut texts = Vec::new();
        for part in parts(content) {
            let block = Block::of(part);
            if !matches!(block, Block::Text(_)) {
                self.speak(role, &std::mem::take(&mut texts));
            }
            match block {
                Block::Text(text) => texts.push(text),
                Block::Thinking if role == Role::Assistant => {}
                Block::Call => self.call(part)?,
                Block::Result => self.result(part),
                Block::Thinking | Block::Media | Block::Unknown => self.foreign(part),
            }
        }
        self.speak(role, &texts);
        Ok(())
    }

    fn speak(&mut self, role: Role, texts: &[&str]) {
        let text = texts.join("\n");
        if text.trim().is_empty() {
            return;
        }
        self.transcript.events.push(match role {
            Role::System => Event::System(text),
            Role::User => Event::User(text),
            Role::Assistant => Event::Reply { step: self.step, text },
            Role::Unknown => Event::Unattributed(text.into()),
        });
    }

    fn call(&mut self, call: &Value) -> Result<(), String> {
        let function = &call["function"];
        let name = first_text([&function["name"], function, &call["name"]])
            .ok_or("a tool call has no name")?;
        let args = [&function["arguments"], &call["arguments"], &call["args"], &call["input"]];
        let args = self.arguments(name, args.into_iter().find(|args| !args.is_null()));
        let index = self.transcript.calls.len();
        self.pending.add(index, id([&call["id"]]), name);
        self.transcript.calls.push(ToolCall { step: self.step, name: name.to_owned(), args });
        self.transcript.events.push(Event::Call { call: index });
        Ok(())
    }

    fn arguments(&mut self, name: &str, args: Option<&Value>) -> Value {
        match args {
            Some(Value::String(json)) if !json.trim().is_empty() => {
                json.parse().unwrap_or_else(|cause| {
                    self.warn(&format!("the arguments of {name:?} are kept as text: {cause}"));
                    json.as_str().into()
                })
            }
            None | Some(Value::String(_)) => Value::Object(BTreeMap::new()),
            Some(args) => args.clone(),
        }
    }

    /// Reads a tool message or a `tool_result` block.
    fn result(&mut self, result: &Value) {
        let echo = &result["tool_call"];
        let call = self.pending.take(Label {
            id: id([&result["tool_call_id"], &result["tool_use_id"], &echo["id"]]),
            name: first_text([&result["name"], &echo["function"]]),
        });
        let error = first_text([&result["error"]]);
        let failed = is_set(&result["error"]) || is_set(&result["is_error"]);
        let (mut body, attachments) = body(&result["content"]);
        if let (Some(error), Value::String(text)) = (error, &body) {
            body = format!("{error}\n{text}").trim_end().into();
        }
        let event = match call {
            Some(call) => Event::Result { call, body, failed },
            None => {
                self.warn("a tool result answers no call, so it is untrusted");
                Event::Unattributed(body)
            }
        };
        self.transcript.events.push(event);
        attachments.into_iter().for_each(|part| self.foreign(part));
    }

    /// Keeps a block that is not text. Whoever sent the message, anyone may have written it.
    fn foreign(&mut self, part: &Value) {
        let kind = word(&part["type"]);
        self.warn(&format!("a block of type {kind:?} is not text, so it is untrusted"));
        let body = if matches!(Block::of(part), Block::Media) { kind.into() } else { part.clone() };
        self.transcript.events.push(Event::Unattributed(body));
    }

    fn warn(&mut self, warning: &str) {
        self.transcript.warnings.push(format!("message {}: {warning}", self.step));
    }
}

/// A result's body, and the blocks that came with its text.
fn body(content: &Value) -> (Value, Vec<&Value>) {
    let is_text =
        |part: &Value| part.as_str().is_none() && matches!(Block::of(part), Block::Text(_));
    let is_block = |part: &Value| is_text(part) || matches!(Block::of(part), Block::Media);
    match content {
        Value::Null => ("".into(), Vec::new()),
        // Any other list is the tool's own data, logged without being turned into a string.
        Value::Array(parts) if parts.iter().any(is_block) => {
            let (mut texts, mut others) = (Vec::new(), Vec::new());
            for part in parts {
                match Block::of(part) {
                    Block::Text(text) => texts.push(text),
                    _ => others.push(part),
                }
            }
            (texts.join("\n").into(), others)
        }
        _ => (content.clone(), Vec::new()),
    }
}

/// The items of a list, nothing for `null`, and any other value as a list of one.
fn parts(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

fn word(value: &Value) -> String {
    value.as_str().unwrap_or_default().trim().to_ascii_lowercase()
}

fn first_text<const N: usize>(places: [&Value; N]) -> Option<&str> {
    places.into_iter().filter_map(Value::as_str).find(|text| !text.is_empty())
}

fn id<const N: usize>(places: [&Value; N]) -> Option<&str> {
    places.into_iter().find_map(|place| match place {
        Value::Number(number) => Some(number.as_str()),
        _ => first_text([place]),
    })
}

fn is_set(flag: &Value) -> bool {
    !matches!(flag, Value::Null | Value::Bool(false)) && flag.as_str() != Some("")
}
