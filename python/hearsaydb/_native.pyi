import os
from datetime import datetime
from typing import Any, ClassVar, Literal, final

from ._replies import Origin, View

__all__ = [
    "DEFAULT_TENANT",
    "MOST_VALUES",
    "VERSION",
    "Measured",
    "Memory",
    "MemoryTools",
    "Operator",
    "Policy",
    "PolicyWarning",
    "Request",
    "Store",
    "answer",
    "command",
    "dumps",
    "hex_id",
]

VERSION: str
DEFAULT_TENANT: str
MOST_VALUES: int

_Call = tuple[str, str, str, str, object]
_Filter = tuple[str | None, str | None, str | None, str | None, str | None]
_Row = tuple[Memory, list[str], bool]

def answer(
    store: Store, run: str, decision: str, said: tuple[bool, str, str] | None
) -> tuple[str | None, str]: ...
def command(words: list[str]) -> int: ...
def dumps(value: object) -> str: ...
def hex_id(id: str) -> str: ...

@final
class Memory:
    """A claim as the store holds it, with the labels that the store computed."""

    __hash__: ClassVar[None]  # type: ignore[assignment]
    @property
    def id(self) -> str: ...
    @property
    def tenant(self) -> str: ...
    @property
    def service(self) -> str: ...
    @property
    def fault_family(self) -> str: ...
    @property
    def user(self) -> str | None:
        """For a personal claim, the user in whose runs alone it is recalled."""
    @property
    def private(self) -> bool:
        """Whether its run had seen a private field. A run that recalls it then has too."""
    @property
    def disputed_with(self) -> list[str]:
        """The ids of the claims that contradict it."""
    @property
    def claim_type(self) -> str: ...
    @property
    def fields(self) -> dict[str, Any]:
        """A new dict each time. A number with a point or an exponent is a `Decimal`."""
    @property
    def kind(self) -> Literal["fact", "inference", "endorsed"]: ...
    @property
    def origin(self) -> Origin:
        """The worst origin among all that its run had been shown. This one decides."""
    @property
    def cited_origin(self) -> Origin:
        """The worst origin among its evidence. A model can pad that, so this only informs."""
    @property
    def quarantined(self) -> bool: ...
    @property
    def reasons(self) -> list[str]:
        """Why it is quarantined."""
    @property
    def filed_at(self) -> datetime: ...

@final
class Policy:
    """A checked policy, from its TOML text. A mistake is refused with its line."""

    def __new__(cls, text: str) -> Policy: ...
    @staticmethod
    def load(path: str | os.PathLike[str]) -> Policy:
        """Reads and checks a policy file."""
    @staticmethod
    def default() -> Policy:
        """The built-in incident policy."""
    @property
    def text(self) -> str: ...
    @property
    def sources(self) -> list[str]: ...
    @property
    def actions(self) -> list[str]: ...
    @property
    def claim_schemas(self) -> dict[str, dict[str, Any]]:
        """A JSON Schema of each claim type's fields, by the type's name."""
    @property
    def warnings(self) -> list[PolicyWarning]:
        """The likely mistakes that are not waived, in the order of their lines."""

@final
class PolicyWarning:
    """A likely mistake in a policy. A comment `# waive: CODE` on its line silences it."""

    @property
    def line(self) -> int: ...
    @property
    def code(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def fix(self) -> str: ...

@final
class Store:
    def __new__(
        cls,
        path: str | None,
        policies: list[Policy],
        create: bool,
        cache_size: int | None,
        index_size: int | None,
        wait: float | None,
    ) -> Store: ...
    def execute(self, request: Request) -> Any: ...
    def origin_of(self, run: str) -> Origin: ...
    def policy_of(self, run: str) -> Policy: ...
    def policy(self) -> Policy: ...
    def close(self) -> None: ...

@final
class Measured:
    def __new__(cls, result: object) -> Measured: ...

@final
class MemoryTools:
    def __new__(cls, policy: Policy, clean: bool, pinned: bool) -> MemoryTools: ...
    def definitions(self) -> str: ...
    def call(self, store: Store, run: str, tool: str, args: object) -> str: ...

@final
class Request:
    def __new__(cls, fields: dict[str, object]) -> Request: ...
    @staticmethod
    def batch(requests: list[Request], request_id: str | None) -> Request: ...

@final
class Operator:
    def __new__(cls, store: Store, name: str) -> Operator: ...
    def lookup(
        self, tenant: str, service: str, fault_family: str, view: View, limit: int
    ) -> list[Memory]: ...
    def show(self, id: str) -> str: ...
    def thread_key(self, anchor: str) -> str | None: ...
    def log(self, run: str, source: str, limit: int) -> str: ...
    def why(self, id: str) -> str: ...
    def claims(self, filter: _Filter, limit: int) -> list[Memory]: ...
    def review(
        self, filter: _Filter, limit: int
    ) -> tuple[
        list[Memory], list[tuple[str, str, str, list[_Row]]], list[tuple[Memory, _Row]], str
    ]: ...
    def question(self, id: str) -> str: ...
    def approve(self, id: str, reason: str) -> None: ...
    def decline(self, id: str, reason: str) -> None: ...
    def endorse(self, id: str, changes: object, reason: str) -> Memory: ...
    def endorse_all(self, ids: list[str], reason: str) -> list[Memory]: ...
    def dismiss(self, ids: list[str], reason: str) -> None: ...
    def teach(
        self, key: tuple[str, str, str], claim_type: str, fields: object, reason: str
    ) -> Memory: ...
    def remedies(self, tenant: str | None, service: str | None) -> str: ...
    def prescribe(self, call: _Call, reason: str) -> None: ...
    def withdraw(self, call: _Call, reason: str) -> None: ...
    def impact(self, id: str | None, source: str | None) -> str: ...
    def revoke(self, id: str | None, source: str | None, reason: str) -> str: ...
    def erase(self, id: str, reason: str) -> str: ...
    def set_policy(self, policy: Policy, reason: str) -> None: ...
    def verify(self, saved_head: str | None) -> str: ...
