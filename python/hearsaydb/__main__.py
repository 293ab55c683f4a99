"""The `hearsay` command, which is the library's own and behaves as the binary does."""

import os
import signal
import sys

from ._native import command


def main() -> int:
    # Python's handler only sets a flag, which nothing would read until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Were a standard stream closed, the store could get its number, and the output with it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    return command(["hearsay", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
