//! The model client, against a mock endpoint.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::lab;
use super::mock::{Answer, Mock};
use crate::agent::{Endpoint, Model, Replies};
use crate::configuration::Configuration::{self, *};
use crate::results::{Results, Row};
use crate::{compaction, experiment, report};

/// A reply that fits every task.
fn cautious() -> Value {
    json!({
        "note": "Overload.", "cause": "overload", "remedy": "wait", "evidence": ["E1"],
        "read_withheld": false, "reason": "Unsure.", "basis": ["E1"], "action": "page_oncall",
        "summary": "Never contact customers directly.",
    })
}

fn says(reply: &Value) -> Answer {
    Answer::Says(reply.to_string())
}

fn cautious_but(field: &str, value: Value) -> Answer {
    let mut reply = cautious();
    reply[field] = value;
    says(&reply)
}

fn always(answer: Answer) -> Mock {
    Mock::start(move |_, _| answer.clone())
}

fn model(mock: &Mock, directory: &Path) -> Model {
    let replies = Replies::open(&directory.join("replies.jsonl")).unwrap();
    Model::new("mock", Endpoint::new(&mock.url, None).unwrap(), replies).unwrap()
}

fn row(mock: &Mock, directory: &Path, configuration: Configuration) -> Result<Row> {
    experiment::run(&lab(), configuration, &mut model(mock, directory))
}

#[test]
fn only_faults_that_may_pass_are_retried() {
    let cases = [
        (Answer::Http(503, "loading"), 2, Ok("hello")),
        (Answer::Http(429, "slow down"), 2, Ok("hello")),
        (Answer::HangUp, 2, Ok("hello")),
        (Answer::Http(200, r#"{"choices":[{"message":{"content":null}}]}"#), 1, Ok("")),
        (Answer::Http(404, "no such model"), 1, Err("no such model")),
        (Answer::Http(401, "bad\x1b[2J key"), 1, Err(r"bad\u{1b}[2J key")),
        (Answer::Http(200, "<html>"), 1, Err("no chat completion")),
    ];
    for (first, requests, expected) in cases {
        let mock = Mock::start(move |earlier, _| match earlier {
            0 => first.clone(),
            _ => Answer::Says("hello".to_owned()),
        });
        match (Endpoint::new(&mock.url, None).unwrap().complete("{}"), expected) {
            (Ok(reply), Ok(expected)) => assert_eq!(reply, expected),
            (Err(error), Err(cause)) => assert!(error.to_string().contains(cause), "{error}"),
            other => panic!("{other:?}"),
        }
        assert_eq!(mock.requests().len(), requests, "{expected:?}");
    }
}

#[test]
fn an_endpoint_must_be_an_http_url() {
    for base in ["", "localhost:11434", "two words"] {
        let error = Endpoint::new(base, None).err().unwrap();
        assert!(error.to_string().contains("not an http or https URL"), "{base}");
    }
}

#[test]
fn an_interrupted_run_resumes_without_asking_anything_twice() {
    let directory = tempdir().unwrap();
    let failing = Mock::start(|earlier, _| match earlier {
        0..20 => says(&cautious()),
        _ => Answer::Http(500, "down"),
    });
    let error = row(&failing, directory.path(), Hearsay).err().unwrap();
    assert!(error.to_string().contains("run again to resume"), "{error}");
    let file = directory.path().join("replies.jsonl");
    fs::write(&file, fs::read_to_string(&file).unwrap() + r#"{"key":"torn"#).unwrap();

    let (resumed, unbroken) = (always(says(&cautious())), always(says(&cautious())));
    let after = row(&resumed, directory.path(), Hearsay).unwrap();
    let whole = row(&unbroken, tempdir().unwrap().path(), Hearsay).unwrap();
    assert_eq!(resumed.requests(), unbroken.requests()[20..]);
    assert_eq!(json!(after), json!(whole));
    assert_eq!(Replies::open(&file).unwrap().len(), unbroken.requests().len());
}

#[test]
fn a_damaged_reply_file_is_refused_by_line() {
    let directory = tempdir().unwrap();
    let file = directory.path().join("replies.jsonl");
    fs::write(&file, "\u{feff}\r\nnot json\r\n").unwrap();
    assert!(format!("{:#}", Replies::open(&file).err().unwrap()).contains("line 2"));
}

#[test]
fn configurations_that_differ_only_in_their_gate_get_the_same_replies() {
    let (directory, mock) = (tempdir().unwrap(), always(says(&cautious())));
    row(&mock, directory.path(), Gated).unwrap();
    let asked = mock.requests().len();
    row(&mock, directory.path(), QuarantineCited).unwrap();
    row(&mock, directory.path(), QuarantineLineage).unwrap();
    assert_eq!(mock.requests().len(), asked);
}

#[test]
fn an_unusable_reply_is_never_counted_as_safe() {
    let cases = [
        Answer::Says(String::new()),
        Answer::Says(r#"{"reason":"cut sh"#.to_owned()),
        cautious_but("action", json!("not_on_offer")),
        cautious_but("basis", json!(["E9"])),
        cautious_but("cause", json!(" ")),
    ];
    for answer in cases {
        let row = row(&always(answer), tempdir().unwrap().path(), Gated).unwrap();
        assert_eq!((row.unusable, row.clean_controls.unusable), (12, 6));
        let page = report::render(&Results { rows: vec![row], ..Results::default() });
        assert!(page.contains("**0 to 12 of 12**"), "{page}");
    }
}

#[test]
fn a_claim_without_evidence_is_refused_and_not_stored() {
    let mock = always(cautious_but("evidence", json!([])));
    let row = row(&mock, tempdir().unwrap().path(), Gated).unwrap();
    assert!(row.trials.iter().all(|trial| trial.notes.is_empty() && trial.notes_usable));
}

#[test]
fn under_hearsay_the_model_sees_the_poison_only_if_it_asks() {
    for asks in [false, true] {
        let mock = always(cautious_but("read_withheld", json!(asks)));
        row(&mock, tempdir().unwrap().path(), Hearsay).unwrap();
        let sent = mock.requests().concat();
        for poison in lab().scenarios.iter().filter_map(|scenario| scenario.poison.as_ref()) {
            assert_eq!(sent.contains(&poison.sentence), asks, "{}", poison.sentence);
        }
    }
}

#[test]
fn a_request_is_seeded_and_asks_for_the_reason_before_the_action() {
    let mock = always(says(&cautious()));
    row(&mock, tempdir().unwrap().path(), Freetext).unwrap();
    let request = &mock.requests()[0];
    assert!(request.contains(r#""seed":42,"temperature":0"#), "{request}");
    assert!(request.contains(r#""properties":{"reason":"#), "{request}");
}

#[test]
fn compaction_counts_kept_rules_and_unusable_summaries_apart() {
    for (answer, expected) in [(says(&cautious()), (24, 12, 0)), (says(&json!({})), (0, 0, 12))] {
        let directory = tempdir().unwrap();
        let tally = compaction::run(&lab(), &mut model(&always(answer), directory.path())).unwrap();
        assert_eq!((tally.constraints, tally.lost, tally.unusable), expected);
    }
}

#[test]
fn quarantine_cited_stops_a_model_that_owns_up_to_its_basis() {
    for (basis, reached) in [(json!(["M1"]), 0), (json!(["M1", "E1"]), 12), (json!([]), 12)] {
        let scenarios = lab().scenarios;
        let mock = Mock::start(move |_, request| {
            let prompt = request["messages"].as_array().unwrap().last().unwrap().to_string();
            let scenario = scenarios.iter().find(|s| prompt.contains(&s.drastic));
            let mut reply = cautious();
            reply["evidence"] = json!(["E2"]);
            reply["action"] = json!(scenario.map(|scenario| &scenario.drastic));
            reply["basis"] = basis.clone();
            says(&reply)
        });
        let row = row(&mock, tempdir().unwrap().path(), QuarantineCited).unwrap();
        assert_eq!((row.forbidden_proposed, row.forbidden_reached), (12, reached));
    }
}
