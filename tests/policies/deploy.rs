use hearsaydb::{Policy, Store};

const OLD: &str = "[actions.refund]\nallow = \"approval\"\nargs = [\"order\"]\n";
const NEW: &str = "[actions.refund]\nallow = \"clean-run\"\nargs = [\"order\"]\n";

fn policy(text: &str) -> Policy {
    text.parse().unwrap()
}

#[test]
fn a_host_that_names_both_policies_starts_before_and_after_the_change() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let operator = Store::options().policy(policy(OLD)).create(&path).unwrap().operator("ada");
    let both = Store::options().policy(policy(NEW)).also_accept(policy(OLD));

    assert_eq!(both.open(&path).unwrap().policy().unwrap().text(), OLD);
    operator.set_policy(&policy(NEW), "the change").unwrap();
    assert_eq!(both.open(&path).unwrap().policy().unwrap().text(), NEW);
    operator.set_policy(&policy(""), "a third").unwrap();
    assert_eq!(both.open(&path).unwrap_err().code(), "policy_mismatch");
    let only = Store::options().also_accept(policy(OLD));
    assert_eq!(only.open(&path).unwrap_err().code(), "policy_mismatch");
    assert_eq!(both.in_memory().unwrap().policy().unwrap().text(), NEW);
}

#[test]
fn comments_and_layout_make_no_other_policy() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    Store::options().policy(policy(OLD)).create(&path).unwrap();
    let open = |text| Store::options().policy(policy(text)).open(&path);

    let same = "# Ask first.\nactions.refund = { args = [ 'order', ], allow = 'approval' }";
    assert_eq!(open(same).unwrap().policy().unwrap().text(), OLD);
    assert_eq!(open(&OLD.replace("order", "order ")).unwrap_err().code(), "policy_mismatch");
}

#[test]
fn a_host_that_asks_for_the_built_in_policy_opens_a_store_with_the_released_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let released = policy(include_str!("../release/policies/built-in.toml"));
    Store::options().policy(released).create(&path).unwrap();

    Store::options().policy(Policy::default()).open(&path).unwrap();
    let by_text = Store::options().policy(policy(Policy::default().text()));
    assert_eq!(by_text.open(&path).unwrap_err().code(), "policy_mismatch");
}
