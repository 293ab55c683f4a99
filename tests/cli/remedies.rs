//! Prescribing, listing and withdrawing remedies, and the page that teaches them.

use serde_json::json;

use crate::support::{Shell, assert_in_order, stream, text};

const PAGE: &str = include_str!("../../docs/remedies.md");
const CALL: [&str; 5] =
    ["checkout", "errors", "rollback_deployment", "--args", r#"{"service": "checkout"}"#];

/// The gate's answer to a run that has read the logs. An allowed call leaves the fault there.
fn roll_back_in_vain(shell: &Shell, tenant: &str) -> String {
    let args = json!({"service": "checkout"});
    let see = |source, body| json!({"op": "observe", "run": "run", "source": source, "args": args, "body": body});
    let replies = shell.apply(&stream(&[
        json!({"op": "begin", "tenant": tenant, "service": "checkout", "fault_family": "errors", "as": "run"}),
        see("get_logs", json!("errors")),
        see("get_metrics", json!({"error_rate": 0.3})),
        json!({"op": "authorize", "run": "run", "action": "rollback_deployment", "args": args}),
        see("rollback_deployment", json!("done")),
        see("get_metrics", json!({"error_rate": 0.3})),
    ]));
    text(&replies[3]["decision"]).to_owned()
}

fn order(shell: &Shell, command: &str) -> String {
    let line = [&[command][..], &CALL, &["--tenant", "acme", "--reason", "the runbook"]].concat();
    text(&shell.json(&line)["id"]).to_owned()
}

#[test]
fn a_prescription_holds_for_its_tenant_until_it_fails_and_each_view_says_so() {
    let shell = Shell::with_store();
    order(&shell, "prescribe");
    assert_in_order(&shell.ok(&["remedies"]), &["checkout / errors (tenant acme)", " yes "]);
    for filter in [["--tenant", "default"], ["--service", "billing"]] {
        assert!(shell.ok(&["remedies", filter[0], filter[1]]).starts_with("no remedies"));
    }
    let answers = ["default", "acme", "acme"].map(|tenant| roll_back_in_vain(&shell, tenant));
    assert_eq!(answers, ["ask", "allow", "ask"]);

    let recalled = shell.ok(&["recall", "checkout", "errors", "--tenant", "acme"]);
    assert_in_order(&recalled, &["rollback_deployment  0       1 ", "suspended", "failed 2"]);
    let review = shell.ok(&["review", "--tenant", "acme"]);
    assert_in_order(&review, &["1 pending", "worked 0, failed 1", "last failed 2", "suspended"]);
}

#[test]
fn withdraw_takes_the_call_or_the_id_of_its_prescription() {
    let shell = Shell::with_store();
    order(&shell, "prescribe");
    order(&shell, "withdraw");
    assert_eq!(roll_back_in_vain(&shell, "acme"), "ask");

    let id = order(&shell, "prescribe");
    shell.ok(&["withdraw", &id[..12], "--reason", "too soon"]);
    assert_eq!(roll_back_in_vain(&shell, "acme"), "ask");
    assert_in_order(&shell.ok(&["log", "--kind", "withdrawal"]), &["the runbook", "too soon"]);
}

/// The page's fenced blocks, each with its language.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    PAGE.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

#[test]
fn the_policy_on_the_page_is_valid() {
    let shell = Shell::new();
    shell.write("policy.toml", blocks().find(|block| block.0 == "toml").unwrap().1);
    assert!(shell.ok(&["policy", "check", "policy.toml"]).contains("1 action"));
}

/// Masks ids and times.
#[cfg(unix)]
fn steady(printed: &str) -> String {
    let words = printed.split_inclusive([' ', '\n', ';']).map(|piece| {
        let word = piece.trim_end_matches([' ', '\n', ';']);
        let is_id = word.len() == 12 && word.chars().all(|c| c.is_ascii_hexdigit());
        let is_time = word.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok());
        if is_id || is_time { piece.replace(word, "*") } else { piece.to_owned() }
    });
    words.collect()
}

#[cfg(unix)]
#[test]
fn the_commands_on_the_page_print_what_it_says() {
    let (mut script, mut expected) = (String::new(), Vec::new());
    for (language, block) in blocks() {
        match language {
            "sh" => {
                script += &format!("{block}echo ====\n");
                expected.push("");
            }
            "text" => *expected.last_mut().unwrap() = block,
            _ => {}
        }
    }
    let outcome = Shell::new().sh(&script, "");
    assert_eq!((outcome.status, &*outcome.err), (0, ""), "{}", outcome.out);
    let printed: Vec<&str> = outcome.out.split_terminator("====\n").collect();
    assert!(printed.len() == expected.len() && expected.len() > 1);
    for (printed, expected) in printed.into_iter().zip(expected) {
        let (printed, expected) = (steady(printed), steady(expected));
        let parts: Vec<&str> = expected.split('…').map(|part| part.trim_matches('\n')).collect();
        assert!(printed.starts_with(parts[0]), "{printed}\nis not\n{expected}");
        assert_in_order(&printed, &parts);
    }
}
