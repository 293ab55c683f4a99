"""The ways in which a call can fail. A denied action is none of them: it is a `Decision`."""


class HearsayError(Exception):
    """The base of this package's exceptions. `code` is a stable word, such as `unknown_type`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self._message = message

    def __str__(self) -> str:
        return self._message


class Refused(HearsayError):
    """The request broke a rule, and nothing was stored. A model may be shown the message."""


class StoreError(HearsayError):
    """The store could not do its job: a missing or damaged file, a full disk, a fork."""


class NoRun(HearsayError):
    """The host gave no run to record the call in, so the call was not made."""
