use serde_json::json;

use crate::support::{ALLOWED, POLICY, Shell, text};

#[test]
fn replay_reads_an_export_and_reports_the_decisions_that_change() {
    let (shell, ids) = Shell::with_story();
    let export = shell.ok(&["export"]);
    shell.write("month.jsonl", &export);
    shell.write("same.toml", POLICY);
    shell.write("new.toml", POLICY.replace("equals = false", "equals = true"));

    let same = shell.ok(&["replay", "--check", "--policy", "same.toml", "month.jsonl"]);
    assert_eq!(same, "month.jsonl\n  0 of 2 decisions changed, in 2 runs\n");
    let new = shell.run(&["replay", "--check", "--policy", "new.toml", "month.jsonl"]);
    assert!(new.status == 1 && new.out.contains("allow -> ask   failover_database"), "{new:?}");

    let piped = shell.pipe(&["replay", "--json", "--policy", "new.toml", "-"], &export);
    assert_eq!((piped.status, text(&piped.lines()[0]["changed"][0]["id"])), (0, &*ids[ALLOWED]));

    let cut = export.trim_end().rsplit_once('\n').unwrap().0;
    let cut = shell.pipe(&["replay", "--policy", "new.toml", "-"], cut);
    assert!(cut.status == 1 && cut.err.contains("cut short"), "{cut:?}");
}

#[test]
fn a_replayed_call_sends_no_control_code_to_the_terminal() {
    let shell = Shell::with_store();
    let call = json!({"op": "authorize", "run": "r", "action": "a\u{1b}[2J\nb"});
    shell.apply(&format!("{}\n{call}", json!({"op": "begin", "as": "r"})));
    shell.write("new.toml", "[sources.\"a\\u001b[2J\\nb\"]");
    let replayed = shell.pipe(&["replay", "--policy", "new.toml", "-"], shell.ok(&["export"]));
    assert!(replayed.out.contains(r"deny -> allow  a\u001b[2J\u000ab"), "{replayed:?}");
}
