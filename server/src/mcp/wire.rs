//! Between JSON text and `rmcp`'s messages.
//!
//! Its payloads are `serde_json::Value`, which rounds numbers and keeps only the last of two equal
//! keys. So a call's arguments and a result's fields go past it as text.

use std::collections::BTreeMap;

use rmcp::model::{
    ClientJsonRpcMessage, ErrorData, GetExtensions, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

/// The arguments of a tool call as they are written. They travel in the request's extensions.
#[derive(Clone)]
pub struct Arguments(pub Box<RawValue>);

/// Text that is no message.
pub enum Unreadable {
    /// Its sender waits for an answer.
    Request(RequestId, ErrorData),
    /// A request of ours waits for it.
    Answer(RequestId, ErrorData),
    Stray(ErrorData),
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

pub fn from_client(text: &str) -> Result<ClientJsonRpcMessage, Unreadable> {
    let mut arguments = None;
    let mut message: ClientJsonRpcMessage = read(text, |fields| {
        if field::<String>(fields, "method").is_none_or(|method| method != "tools/call") {
            return Ok(None);
        }
        edited(fields, "params", "arguments", |written| {
            arguments = written.map(|written| Arguments(written.to_owned()));
            Ok(None)
        })
    })?;
    if let (JsonRpcMessage::Request(call), Some(arguments)) = (&mut message, arguments) {
        call.request.extensions_mut().insert(arguments);
    }
    Ok(message)
}

/// In the message, `structuredContent` is always a string that holds the server's JSON.
pub fn from_server(text: &str) -> Result<ServerJsonRpcMessage, Unreadable> {
    read(text, |fields| {
        edited(fields, "result", "structuredContent", |written| {
            let json = written.map(RawValue::get).filter(|json| *json != "null");
            json.map(to_raw_value).transpose()
        })
    })
}

pub fn to_server(message: &ClientJsonRpcMessage) -> serde_json::Result<String> {
    let text = serde_json::to_string(message)?;
    let JsonRpcMessage::Request(call) = message else { return Ok(text) };
    let Some(Arguments(exact)) = call.request.extensions().get() else { return Ok(text) };
    edited(&serde_json::from_str(&text)?, "params", "arguments", |_| Ok(Some(exact.clone())))?
        .ok_or_else(|| serde::ser::Error::custom("a call has no parameters"))
}

fn read<M: DeserializeOwned>(
    text: &str,
    edit: impl FnOnce(&Fields<'_>) -> serde_json::Result<Option<String>>,
) -> Result<M, Unreadable> {
    let fields: Fields<'_> = serde_json::from_str(text).map_err(|cause| {
        let why = if cause.is_data() { "it is a list or a bare value" } else { &cause.to_string() };
        Unreadable::Stray(ErrorData::parse_error(format!("not a JSON object: {why}"), None))
    })?;
    let message =
        edit(&fields).and_then(|edited| serde_json::from_str(edited.as_deref().unwrap_or(text)));
    message.map_err(|cause| {
        let error = ErrorData::invalid_request(format!("not an MCP message: {cause}"), None);
        match field(&fields, "id") {
            Some(id) if fields.contains_key("method") => Unreadable::Request(id, error),
            Some(id) => Unreadable::Answer(id, error),
            None => Unreadable::Stray(error),
        }
    })
}

fn field<T: DeserializeOwned>(fields: &Fields<'_>, name: &str) -> Option<T> {
    serde_json::from_str(fields.get(name)?.get()).ok()
}

/// The message with `outer.inner` replaced or removed, if it has `outer`.
fn edited(
    message: &Fields<'_>,
    outer: &str,
    inner: &str,
    edit: impl FnOnce(Option<&RawValue>) -> serde_json::Result<Option<Box<RawValue>>>,
) -> serde_json::Result<Option<String>> {
    let Some(part) = message.get(outer) else { return Ok(None) };
    let mut part: Fields<'_> = serde_json::from_str(part.get())?;
    let replacement = edit(part.remove(inner))?;
    part.extend(replacement.as_deref().map(|value| (inner.to_owned(), value)));
    let part = to_raw_value(&part)?;
    let mut message = message.clone();
    message.insert(outer.to_owned(), &part);
    serde_json::to_string(&message).map(Some)
}
