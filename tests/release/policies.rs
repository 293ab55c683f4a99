//! A policy that the release accepted parses for ever, and to the same hash: stores hold both.

use std::fs;

use serde_json::Value as Json;

use crate::shell::{Shell, beside};

#[test]
fn every_released_policy_parses_to_its_hash_however_it_was_saved() {
    let shell = Shell::new();
    let hashes = fs::read_to_string(beside("policies/hashes.txt")).unwrap();
    let listed: Vec<_> = hashes.lines().map(|line| line.split_once(' ').unwrap()).collect();
    assert_eq!(listed.len() + 1, fs::read_dir(beside("policies")).unwrap().count());

    for (hash, name) in listed {
        let text = fs::read_to_string(beside("policies").join(name)).unwrap().replace("\r\n", "\n");
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for (how, bytes) in [
            ("LF", text.clone().into_bytes()),
            ("CRLF", text.replace('\n', "\r\n").into_bytes()),
            ("CR", text.replace('\n', "\r").into_bytes()),
            ("a byte order mark", windows.clone().into_bytes()),
            ("two marks", format!("\u{feff}{windows}").into_bytes()),
        ] {
            fs::write(shell.path().join(name), bytes).unwrap();
            let output = shell.run(&["policy", "check", name, "--json"], b"");
            let reply: Json = serde_json::from_slice(&output.stdout).unwrap();
            assert_eq!(reply["policy"], hash, "{name} with {how}: {reply}");
            assert!(output.status.success(), "{name} with {how}");
        }

        // A store reads its policy again whenever it is opened, and so does an import.
        let (store, copy) = (format!("{name}.store"), format!("{name}.copy"));
        let ok = |args: &[&str], input: &[u8]| {
            let output = shell.run(args, input);
            assert!(output.status.success(), "{args:?}: {output:?}");
            output.stdout
        };
        ok(&["--db", &store, "init", "--policy", name], b"");
        ok(&["--db", &store, "apply"], br#"{"op":"begin"}"#);
        ok(&["--db", &copy, "init"], b"");
        ok(&["--db", &copy, "import"], &ok(&["--db", &store, "export"], b""));
    }
}
