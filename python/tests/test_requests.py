"""Every operation inside a transaction, and requests that are safe to retry."""

import asyncio

import pytest

from hearsaydb import Refused, Run, Store, Transaction

KEY = ("checkout", "db-timeout")
LESSON = {"cause": "a bad volume", "remedy": "delete it"}
SERVICE = {"service": "checkout"}
TICKET = {"id": "T1", "description": "It is always the volume."}


def refusal(call):
    with pytest.raises(Refused) as raised:
        call()
    return raised.value.code


def head(store):
    return store.operator("test").verify().head


def ready_to_fail_over(run):
    run.observe("get_metrics", {"primary_up": False}, args=SERVICE)


def test_a_transaction_offers_every_operation_of_a_run():
    def public(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    of_the_handle = {"id", "origin", "policy", "active", "with_request_id"}
    awaited = {f"a{name}" for name in public(Run)}
    assert public(Transaction) == public(Run) - of_the_handle - awaited | {"begin"}


def test_a_transaction_begins_a_run_and_remembers_in_it(store):
    with store.transaction() as tx:
        run = tx.begin(tenant="acme")
        seen = tx.observe(run, "get_ticket", TICKET, trusted_only=True)
        old = tx.claim(run, *KEY, "root_cause", LESSON, evidence=[seen])
        better = LESSON | {"remedy": "resize it"}
        new = tx.claim(run, *KEY, "root_cause", better, evidence=[seen], supersedes=old)
        recalled = tx.recall(run, *KEY)
        revealed = tx.reveal(run, seen)
    assert new.result().tenant == "acme"
    assert recalled.result().claims == [new.result()]
    assert TICKET["description"] not in seen.result().text
    assert TICKET["description"] in revealed.result().text
    assert (seen.result().run_origin, run.result().origin) == ("trusted", "untrusted")


def test_a_transaction_counts_its_own_uses(store, run):
    with store.transaction() as tx:
        tx.observe(run, "get_metrics", {"primary_up": False}, args=SERVICE)
        first, second = (tx.authorize(run, "failover_database", SERVICE) for _ in range(2))
    assert first.result().verdict == "allow"
    assert "limit_reached" in [reason.code for reason in second.result().reasons]


def test_a_result_names_a_decision_of_the_same_transaction(store, run):
    with store.transaction() as tx:
        allowed = tx.authorize(run, "get_metrics", SERVICE)
        tx.observe(run, "get_ticket", TICKET)
        named = tx.observe(run, "get_metrics", {"p99_ms": 1}, args=SERVICE, allowed_by=allowed)
        unnamed = tx.observe(run, "get_metrics", {"p99_ms": 1}, args=SERVICE)
    assert "steered" not in named.result().text
    assert "steered" in unnamed.result().text


def test_a_transaction_grounds_compacts_and_restarts(store):
    run = store.begin(constraints=["Never refund twice."])
    with store.transaction() as tx:
        tx.observe(run, "get_order", {"total": 180}, args={"order": "A1"})
        tx.observe(run, "get_ticket", TICKET)
        grounding = tx.ground(run, "We owe $540, not $180.")
        scratchpad = tx.scratchpad(run)
        compacted = tx.compact(run, "We looked at an order.")
        restarted = tx.restart(run)
        in_the_new_run = tx.authorize(restarted, "delete_volume", SERVICE)
        tx.close(run)
    assert [value.value for value in grounding.result().ungrounded] == ["$540"]
    assert scratchpad.result()["total"].value == 180
    assert "Never refund twice." in compacted.result().text
    assert [call.source for call in restarted.result().refetch] == ["get_order"]
    assert in_the_new_run.result().verdict == "allow"
    assert refusal(run.scratchpad) == "run_closed"
    assert restarted.result().run.scratchpad()["total"].value == 180


def test_a_transaction_delegates_and_verifies(store, run):
    with store.transaction() as tx:
        seen = tx.observe(run, "get_metrics", {"p99_ms": 120})
        child = tx.child(run, tools=["get_ticket"])
        out_of_scope = tx.authorize(child, "get_metrics")
        tx.observe(child, "get_ticket", TICKET)
        handle = tx.conclude(child, "The reporter blames the volume.")
        revealed = tx.reveal(run, handle)
        verifier = tx.verifier(run, [seen])
    assert out_of_scope.result().verdict == "deny"
    assert "blames the volume" in revealed.result().text
    assert "120" in verifier.result().text
    assert (run.origin, verifier.result().run.origin) == ("untrusted", "trusted")


def test_a_refused_transaction_spends_no_use(store, run):
    def work():
        with store.transaction() as tx:
            tx.authorize(run, "failover_database", SERVICE)
            tx.close(run)
            tx.close(run)

    ready_to_fail_over(run)
    assert refusal(work) == "run_closed"
    assert run.authorize("failover_database", SERVICE)


def test_an_answer_of_another_transaction_is_not_taken_for_one_of_this(store, run):
    with store.transaction() as tx:
        begun, seen = tx.begin(), tx.observe(run, "user", "Hello.")
    with store.transaction() as other:
        for call in (
            lambda: other.scratchpad(begun),
            lambda: other.verifier(run, [seen]),
            lambda: other.verifier(run, (seen,)),
            lambda: other.verifier(run, evidence=iter([seen])),
            lambda: other.claim(run, *KEY, "baseline", {"p99_ms": seen.quote("*")}),
        ):
            with pytest.raises(ValueError, match="another transaction"):
                call()


CALLS = {
    "observe": lambda run, seen: run.observe("user", "Hello."),
    "reveal": lambda run, seen: run.reveal(seen.handle),
    "claim": lambda run, seen: run.claim(*KEY, "root_cause", LESSON, evidence=[seen]),
    "recall": lambda run, seen: run.recall(*KEY),
    "authorize": lambda run, seen: run.authorize("restart_service", SERVICE),
    "ground": lambda run, seen: run.ground("We owe $540."),
    "scratchpad": lambda run, seen: run.scratchpad(),
    "compact": lambda run, seen: run.compact("We owe $540."),
    "child": lambda run, seen: run.child().id,
    "verifier": lambda run, seen: run.verifier([seen]).run.id,
    "conclude": lambda run, seen: run.conclude("Done."),
    "restart": lambda run, seen: run.restart().run.id,
}


@pytest.mark.parametrize("name", CALLS)
def test_a_retry_gives_the_first_answer_and_changes_nothing(store, run, name):
    run = run if name == "restart" else run.child()
    seen = run.observe("get_ticket", TICKET, trusted_only=True)
    run.observe("get_order", {"total": 180})
    run.claim(*KEY, "root_cause", LESSON, evidence=[seen])
    before = head(store)
    first = CALLS[name](run.with_request_id("step-1"), seen)
    after = head(store)
    assert CALLS[name](run.with_request_id("step-1"), seen) == first
    assert before != after == head(store)


def test_an_allow_is_repeated_until_its_result_is_observed(run):
    def fail_over():
        return run.with_request_id("step-1").authorize("failover_database", SERVICE)

    ready_to_fail_over(run)
    allowed = fail_over()
    assert allowed
    assert fail_over() == allowed
    assert not run.authorize("failover_database", SERVICE)
    run.observe("failover_database", "done", args=SERVICE, allowed_by=allowed)
    assert refusal(fail_over) == "allow_spent"


def test_a_request_id_stands_for_one_request(run):
    once = run.with_request_id("step-1")
    first = once.observe("user", "Hello.")
    assert refusal(lambda: once.observe("user", "Goodbye.")) == "request_id_taken"
    assert asyncio.run(once.aobserve("user", "Hello.")) == first
    assert run.observe("user", "Hello.").id != first.id


def test_a_refused_request_leaves_its_id_free(run):
    once = run.with_request_id("step-1")
    refusal(lambda: once.claim(*KEY, "rumour", {}))
    assert "Hello." in once.observe("user", "Hello.").text


def test_an_erased_answer_is_not_given_again(run, operator):
    seen = run.with_request_id("step-1").observe("user", "A secret.")
    operator.erase(seen.id, reason="asked for")
    assert refusal(lambda: run.with_request_id("step-1").observe("user", "A secret.")) == "revoked"


def test_a_retried_begin_gives_the_same_run_after_the_file_is_opened_again(path):
    with Store(path) as store:
        first = store.begin(request_id="ticket-7", tenant="acme").id
    with Store(path) as store:
        assert store.begin(request_id="ticket-7", tenant="acme").id == first
        assert store.begin(request_id="ticket-8", tenant="acme").id != first
        assert refusal(lambda: store.begin(request_id="ticket-7")) == "request_id_taken"


def test_a_retried_transaction_gives_its_first_answers(store):
    def work(p99_ms):
        with store.transaction(request_id="import-1") as tx:
            run = tx.begin()
            seen = tx.observe(run, "get_metrics", {"p99_ms": p99_ms})
            fact = tx.claim(run, *KEY, "baseline", {"p99_ms": seen.quote("p99_ms")})
        return run.result().id, seen.result(), fact.result()

    first, after = work(120), head(store)
    assert work(120) == first
    assert refusal(lambda: work(121)) == "request_id_taken"
    assert head(store) == after


def test_a_transaction_keeps_the_request_id_of_a_run(store, run):
    with store.transaction() as tx:
        seen = tx.observe(run.with_request_id("step-1"), "user", "Hello.")
    assert run.with_request_id("step-1").observe("user", "Hello.") == seen.result()


@pytest.mark.parametrize(("request_id", "error"), [("", Refused), (7, TypeError)])
def test_a_request_id_is_a_name(store, run, request_id, error):
    with pytest.raises(error):
        run.with_request_id(request_id).scratchpad()
    with pytest.raises(error):
        store.begin(request_id=request_id)
    with pytest.raises(error), store.transaction(request_id=request_id) as tx:
        tx.scratchpad(run)
