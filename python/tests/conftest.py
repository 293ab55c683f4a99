import sys
from pathlib import Path

import pytest

from hearsaydb import Store

collect_ignore_glob = ["test_langchain*"] if sys.version_info < (3, 11) else []


def pytest_terminal_summary(terminalreporter):
    if collect_ignore_glob:
        terminalreporter.line("The middleware was not tested: LangChain needs Python 3.11.")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.hearsay"


@pytest.fixture
def store(path):
    with Store(path, policy=Path(__file__).with_name("policy.toml")) as store:
        yield store
        store.operator("test").verify()


@pytest.fixture
def run(store):
    with store.begin() as run:
        yield run


@pytest.fixture(params=["sync", "async"])
def make(request, store):
    """Makes an agent. Its import waits until now, since LangChain may not be installed."""
    from agents import Agent

    return lambda **options: Agent(store, is_async=request.param == "async", **options)


@pytest.fixture
def operator(store):
    return store.operator("dana")
