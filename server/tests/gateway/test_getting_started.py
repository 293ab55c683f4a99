"""The first page's last step, with the policy that its edits make."""

import re
import sys

import pytest
from kit import HEARSAY, HERE, ROOT, run, text


def policy_of_the_page():
    policy = run(HEARSAY, "policy", "draft", ROOT / "examples/logs").stdout
    page = (ROOT / "docs/getting-started.md").read_text()
    for diff in re.findall(r"```diff\n(.*?)```", page, re.DOTALL):
        old, new = (
            "".join(f"{line[1:]}\n" for line in diff.splitlines() if not line.startswith(other))
            for other in "+-"
        )
        assert old in policy
        policy = policy.replace(old, new)
    return policy


@pytest.mark.anyio
async def test_the_credit_goes_through_and_the_mail_asks(site):
    site.set_policy(policy_of_the_page())
    refunds = {"command": sys.executable, "args": [str(HERE / "refunds_server.py")]}
    order = {"order_id": "A-1150"}
    async with site.client({"refunds": refunds}) as client:
        for tool, arguments, is_made in [
            ("get_ticket", {"id": "T-14"}, True),
            ("calculate_credit", order, True),
            ("issue_credit", order | {"credit_cents": 70000}, False),
            ("issue_credit", order | {"credit_cents": 700}, True),
            ("send_email", {"to": "support@example.com", "body": "Done."}, False),
        ]:
            result = await client.call_tool(tool, arguments)
            assert result.is_error != is_made, text(result)
        assert "waits for review" in text(result)
