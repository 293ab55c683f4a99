import pytest

from hearsaydb import Policy, Store, StoreError

OLD = Policy('[actions.refund]\nallow = "approval"')
NEW = Policy('[actions.refund]\nallow = "clean-run"')


def test_a_host_that_names_both_policies_starts_before_and_after_the_change(tmp_path):
    path, file = tmp_path / "store", tmp_path / "new.toml"
    file.write_text(f"# With a comment.\n{NEW.text}")
    with Store(path, policy=[OLD, NEW]) as store:
        for current in (OLD, NEW):
            assert store.policy.text == OLD.text
            store.operator("ada").set_policy(current, reason="the change")
            with Store(path, policy=[file, OLD]) as host:
                assert host.policy.text == current.text
    with pytest.raises(StoreError, match="was not given"):
        Store(path, policy=[OLD, Policy.default()])
    with pytest.raises(ValueError, match="empty"):
        Store(path, policy=[])


def test_a_warning_has_its_line_and_its_fix_and_can_be_waived():
    text = '[sources.user]\n[sources.search]\ntrusted = ["*"]'
    [warning] = Policy(text).warnings
    assert (warning.line, warning.code) == (3, "trusted_echo")
    assert '"search"' in warning.message
    assert '"computed"' in warning.fix
    assert Policy(f"{text}  # waive: trusted_echo").warnings == []
