//! Whole request streams, in the bytes that the release took.

use serde_json::Value as Json;

use crate::shell::Shell;

const BEGIN: &str = r#"{"op":"begin","as":"é"}"#;
const CLOSE: &str = r#"{"op":"close","run":"é"}"#;

/// The exit status, and the refusal code of each reply or `ok`.
fn apply(stream: &[u8]) -> (i32, String) {
    let shell = Shell::new();
    assert!(shell.run(&["init"], b"").status.success());
    let output = shell.run(&["apply"], stream);
    let replies = String::from_utf8(output.stdout).unwrap();
    let code = |line| {
        let reply: Json = serde_json::from_str(line).unwrap();
        if reply["ok"] == true { "ok" } else { reply["refusal"].as_str().unwrap() }.to_owned()
    };
    (output.status.code().unwrap(), Vec::from_iter(replies.lines().map(code)).join(" "))
}

#[test]
fn a_stream_is_read_however_it_was_saved() {
    let marked = format!("\u{feff}{BEGIN}\r\n{CLOSE}\r\n");
    for (how, stream) in [
        ("no last newline", format!("{BEGIN}\n{CLOSE}").into_bytes()),
        ("blank lines", format!("\n \t\r\n{BEGIN}\n\u{feff}\n{CLOSE}\n\n").into_bytes()),
        ("two files joined", format!("\u{feff}{BEGIN}\n\u{feff}{CLOSE}\n").into_bytes()),
        ("UTF-8 with a mark", marked.clone().into_bytes()),
        ("UTF-16 LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ] {
        assert_eq!(apply(&stream), (0, "ok ok".into()), "{how}");
    }
    assert_eq!(apply(b""), (0, String::new()));
}

#[test]
fn a_stream_goes_on_after_a_refusal_and_ends_with_status_1() {
    let stream = [BEGIN.as_bytes(), b"\n\"\xff\"\n", CLOSE.as_bytes()].concat();
    assert_eq!(apply(&stream), (1, "ok malformed ok".into()));
}

#[test]
fn a_denial_is_no_refusal() {
    let stream = format!("{BEGIN}\n{}", r#"{"op":"authorize","run":"é","action":"undeclared"}"#);
    assert_eq!(apply(stream.as_bytes()), (0, "ok ok".into()));
}

#[test]
fn what_was_just_within_a_limit_still_is() {
    let body = "[".repeat(128) + &"9".repeat(4096) + &"]".repeat(128);
    let source = "s".repeat(1024);
    let observe = format!(r#"{{"op":"observe","run":"é","source":"{source}","body":{body}}}"#);
    assert_eq!(apply(format!("{BEGIN}\n{observe}").as_bytes()), (0, "ok ok".into()));
}
