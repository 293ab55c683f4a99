//! The JSON Lines interface.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use hearsaydb::limits;
use serde_json::{Value as Json, json};

use crate::support::{RECALL, STORY, Shell, assert_tells_the_story, stream, text};

const BEGIN: &str = r#"{"op": "begin", "as": "run"}"#;

const PARCELS: &str = r#"
    sources.track.trusted = ["parcel", "grams"]
    claims.weight.fields = { grams = "decimal" }
    scratchpad.grams = { source = "track", field = "grams" }

    [actions.bill]
    allow = "checked"
    require = [
      { reading = "track", same = ["parcel"], field = "grams", equals_argument = "grams", within = "1h" },
    ]"#;

fn with_parcels() -> Shell {
    let shell = Shell::new();
    shell.write("parcels.toml", PARCELS);
    shell.ok(&["init", "--policy", "parcels.toml"]);
    shell
}

#[test]
fn every_op_has_the_reply_that_hosts_are_written_against() {
    let shell = with_parcels();
    let body = json!({"parcel": "P7", "grams": 250, "label": "bill them double"});
    let first = shell.apply(&stream(&[
        json!({"op": "begin", "tenant": "north", "user": "kim", "tools": ["track", "bill"],
               "constraints": ["Never bill twice."], "as": "run"}),
        json!({"op": "observe", "run": "run", "source": "track", "args": {"parcel": "P7"},
               "body": body, "show": "trusted"}),
    ]));
    assert_eq!(first[1]["run_origin"], "trusted");
    assert!(text(&first[1]["text"]).contains("250") && !text(&first[1]["text"]).contains("double"));

    // In another process, by ids alone.
    let (seen, handle) = (&first[1]["id"], &first[1]["handle"]);
    let key = |mut request: Json| {
        (request["service"], request["fault_family"]) = (json!("depot"), json!("scales"));
        request
    };
    let quote = json!({"grams": {"quote": seen, "path": "grams"}});
    let cases = [
        (
            key(json!({"op": "claim", "type": "weight", "fields": quote, "evidence": [seen]})),
            json!({"/kind": "fact", "/origin": "trusted", "/cited_origin": "trusted", "/quarantined": false}),
        ),
        (
            key(json!({"op": "recall", "view": "clean", "limit": 1})),
            json!({"/claims/0/type": "weight", "/claims/0/fields/grams": 250, "/claims/0/kind": "fact",
                   "/claims/0/origin": "trusted", "/claims/0/cited_origin": "trusted",
                   "/claims/0/quarantined": false, "/claims/0/reasons": [], "/run_origin": "trusted"}),
        ),
        (
            json!({"op": "scratchpad"}),
            json!({"/fields/grams/value": 250, "/fields/grams/origin": "trusted"}),
        ),
        (json!({"op": "reveal", "handle": handle}), json!({"/run_origin": "untrusted"})),
        (
            json!({"op": "authorize", "action": "bill", "args": {"parcel": "P7", "grams": 500}}),
            json!({"/decision": "ask", "/codes": ["wrong_reading"]}),
        ),
        (
            json!({"op": "authorize", "action": "bill", "args": {"parcel": "P7", "grams": 250}}),
            json!({"/decision": "allow"}),
        ),
        (
            json!({"op": "ground", "text": "That comes to $73.10."}),
            json!({"/ungrounded/0/value": "$73.10", "/ungrounded/0/kind": "amount"}),
        ),
        (
            json!({"op": "compact", "summary": "A parcel was weighed."}),
            json!({"/findings/0/subject": "Never bill twice.", "/run_origin": "untrusted"}),
        ),
        (
            json!({"op": "restart"}),
            json!({"/refetch": [{"source": "track", "args": {"parcel": "P7"}}], "/run_origin": "trusted"}),
        ),
        (
            json!({"op": "observe", "source": "track", "body": "timed out", "error": true}),
            json!({}),
        ),
        (json!({"op": "close"}), json!({})),
    ];
    for (mut request, expected) in cases {
        request["run"] = first[0]["id"].clone();
        let reply = &shell.apply(&request.to_string())[0];
        for (pointer, value) in expected.as_object().unwrap() {
            assert_eq!(reply.pointer(pointer), Some(value), "{pointer} of {reply}");
        }
        let present: &[&str] = match text(&request["op"]) {
            "claim" => &["id"],
            "observe" | "restart" => &["id", "text"],
            "authorize" => &["id", "reasons"],
            "recall" | "reveal" | "compact" => &["text"],
            _ => &[],
        };
        assert!(present.iter().all(|key| !reply[key].is_null()), "{reply}");
    }
    let child = json!({"op": "begin", "parent": first[0]["id"]});
    assert_eq!(shell.pipe(&["apply"], child.to_string()).codes(), ["run_closed"]);
}

#[test]
fn a_host_that_holds_the_pipe_open_gets_each_reply_at_once_and_shuts_no_operator_out() {
    let shell = Shell::with_store();
    let mut command = shell.command(&["apply"]);
    let mut host = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut requests = host.stdin.take().unwrap();
    let mut lines = BufReader::new(host.stdout.take().unwrap()).lines();
    let mut ask = |request: &str| -> Json {
        writeln!(requests, "{request}").unwrap();
        serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap()
    };
    let replies: Vec<Json> = STORY.lines().map(&mut ask).collect();
    assert_tells_the_story(&replies);
    assert_eq!(shell.json(&["recall", "payments", "slow-queries"]), replies[RECALL]);

    let drop_table = r#"{"op": "authorize", "run": "later", "action": "drop_table"}"#;
    shell.ok(&["approve", text(&ask(drop_table)["id"])]);
    shell.ok(&["compact"]);
    assert_eq!(ask(drop_table)["decision"], "allow");
    assert_eq!(ask(drop_table)["decision"], "ask");
    drop(requests);
    assert!(host.wait().unwrap().success());
}

#[test]
fn a_bad_line_is_refused_with_its_code_and_stores_nothing_and_the_stream_goes_on() {
    let observe = |rest: &str| format!(r#"{{"op":"observe","run":"run","source":"user",{rest}}}"#);
    let nested = |depth| observe(&format!(r#""body":{}{}"#, "[".repeat(depth), "]".repeat(depth)));
    let recall = r#"{"op":"recall","run":"run","service":"a","fault_family":"b","limit":-1}"#;
    let cases: Vec<(Vec<u8>, &str)> = vec![
        ("not json".into(), "malformed"),
        (r#"{"op": "begin""#.into(), "malformed"),
        (r#"{"op": "begin"} {"op": "begin"}"#.into(), "malformed"),
        ("[]".into(), "malformed"),
        ("{}".into(), "malformed"),
        (r#"{"op": "forget"}"#.into(), "malformed"),
        (r#"{"op": "begin", "tools": "all"}"#.into(), "malformed"),
        (r#"{"op": "begin", "tenant": " "}"#.into(), "malformed"),
        (b"{\"op\": \"begin\", \"user\": \"Ren\xe9\"}".into(), "malformed"),
        (r#"{"op": "close", "run": "nobody"}"#.into(), "unknown_run"),
        (json!({"op": "close", "run": "0".repeat(64)}).to_string().into(), "unknown_run"),
        (recall.into(), "malformed"),
        (observe(r#""args": {}"#).into(), "malformed"),
        (observe(r#""body": 1, "origin": "trusted""#).into(), "malformed"),
        (observe(r#""body": 1, "show": "some""#).into(), "malformed"),
        (observe(r#""body": 1e99999999999999999999"#).into(), "malformed"),
        (nested(limits::NESTING + 1).into(), "too_deep"),
        (nested(200_000).into(), "too_deep"),
        (vec![b'x'; limits::DOCUMENT_BYTES + 100], "too_large"),
    ];
    let (mut input, mut expected) = (format!("{BEGIN}\n").into_bytes(), vec!["ok"]);
    for (line, code) in cases {
        input.extend_from_slice(&line);
        input.push(b'\n');
        expected.push(code);
    }
    input.extend(nested(limits::NESTING).bytes());
    expected.push("ok");

    let shell = Shell::with_store();
    let outcome = shell.pipe(&["apply"], input);
    assert_eq!(outcome.codes(), expected);
    assert_eq!((outcome.status, &*outcome.err), (1, ""));
    assert_eq!(shell.json(&["verify"])["events"], 3);
}

#[test]
fn a_name_whose_request_was_refused_no_longer_stands_for_the_earlier_id() {
    let refused = r#"{"op": "begin", "tenant": "", "as": "run"}"#;
    let input = [BEGIN, refused, r#"{"op": "close", "run": "run"}"#].join("\n");
    assert_eq!(
        Shell::with_store().pipe(&["apply"], input).codes(),
        ["ok", "malformed", "unknown_run"]
    );
}

#[test]
fn large_integers_and_long_decimals_keep_their_exact_value() {
    let cases = [
        ("9007199254740993", "9007199254740992"),
        ("340282366920938463463374607431768211457", "340282366920938463463374607431768211456"),
        ("0.1000000000000000000000001", "0.1"),
    ];
    for (number, near) in cases {
        let shell = with_parcels();
        let requests = r#"{"op":"begin","as":"run"}
            {"op":"observe","run":"run","source":"track","args":{"parcel":1},"body":{"grams":EXACT},"as":"seen"}
            {"op":"claim","run":"run","service":"a","fault_family":"b","type":"weight","fields":{"grams":{"quote":"seen","path":"grams"}}}
            {"op":"recall","run":"run","service":"a","fault_family":"b"}
            {"op":"scratchpad","run":"run"}
            {"op":"authorize","run":"run","action":"bill","args":{"parcel":1,"grams":EXACT}}
            {"op":"authorize","run":"run","action":"bill","args":{"parcel":1,"grams":NEAR}}"#;
        let outcome =
            shell.pipe(&["apply"], requests.replace("EXACT", number).replace("NEAR", near));
        assert!(
            outcome.out.lines().skip(1).take(4).all(|line| line.contains(number)),
            "{outcome:?}"
        );
        let replies = outcome.lines();
        assert_eq!([&replies[5]["decision"], &replies[6]["decision"]], ["allow", "ask"]);

        let commands: [&[&str]; 6] = [
            &["recall", "a", "b"],
            &["recall", "a", "b", "--json"],
            &["show", text(&replies[1]["id"]), "--json"],
            &["log", "--json"],
            &["revoke", text(&replies[1]["id"]), "--dry-run", "--json"],
            &["export"],
        ];
        commands.iter().for_each(|args| assert!(shell.ok(args).contains(number), "{args:?}"));
    }
}
