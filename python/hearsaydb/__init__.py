"""An embedded, transactional memory store for AI agents.

It knows where each memory came from, and keeps what an outsider said from turning into an action.
A `Store` begins runs. A `Run` is one model context. An `Operator` approves and cleans up. The
`tool` decorator, or the middleware in `hearsaydb.langchain`, tells the run what the agent does.
"""

from ._context import current_run
from ._errors import HearsayError, NoRun, Refused, StoreError
from ._memory_tools import MemoryTool, memory_tools
from ._native import VERSION as _VERSION
from ._native import Memory, Policy, PolicyWarning
from ._operator import AllowedAction, Impact, Operator, Record, Review, TaintedField, Verified, Why
from ._replies import (
    Call,
    Compacted,
    Decision,
    Finding,
    Grounding,
    Observed,
    Origin,
    Reason,
    Recalled,
    Revealed,
    ScratchpadEntry,
    Ungrounded,
    View,
)
from ._requests import Scope
from ._run import Restarted, Run, Verifier
from ._store import Store
from ._tool import Ask, tool
from ._transaction import Pending, PendingObservation, Transaction

__version__ = _VERSION

__all__ = [
    "AllowedAction",
    "Ask",
    "Call",
    "Compacted",
    "Decision",
    "Finding",
    "Grounding",
    "HearsayError",
    "Impact",
    "Memory",
    "MemoryTool",
    "NoRun",
    "Observed",
    "Operator",
    "Origin",
    "Pending",
    "PendingObservation",
    "Policy",
    "PolicyWarning",
    "Reason",
    "Recalled",
    "Record",
    "Refused",
    "Restarted",
    "Revealed",
    "Review",
    "Run",
    "Scope",
    "ScratchpadEntry",
    "Store",
    "StoreError",
    "TaintedField",
    "Transaction",
    "Ungrounded",
    "Verified",
    "Verifier",
    "View",
    "Why",
    "current_run",
    "memory_tools",
    "tool",
]
