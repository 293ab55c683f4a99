//! The command line that all of the server's commands share.

use std::process::Command;

fn complaint(args: &[&str]) -> String {
    let mut server = Command::new(env!("CARGO_BIN_EXE_hearsay-server"));
    let output = server.env_clear().args(args).output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_missing_store_is_named_and_never_created() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("missing.hearsay");
    assert!(complaint(&["console", "--db", path.to_str().unwrap()]).contains("`hearsay init`"));
    assert!(!path.exists());
}

#[test]
fn a_url_in_any_place_is_shown_without_its_password() {
    let url = "postgres://host:s3cret@127.0.0.1:1/agents?sslmode=on";
    for args in [&["console", "--db", url][..], &["console", url], &["draft", "--servers", url]] {
        let said = complaint(args);
        assert!(said.contains("error") && !said.contains("s3cret"), "{said}");
    }
}
