"""A pytest fixture: a throwaway PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

PASSWORD = "s3cret-pass"
NOBODY = 65534


def _programs():
    found = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    if found:
        return Path(found).parent
    missing = pytest.fail if os.environ.get("HEARSAY_REQUIRE_ALL") else pytest.skip
    missing("PostgreSQL is not installed")


@pytest.fixture(scope="session")
def postgres_port():
    programs = _programs()
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        # PostgreSQL refuses to run as root.
        user = NOBODY if os.geteuid() == 0 else None
        if user:
            os.chown(folder, user, user)

        def run(program, *args):
            command = [programs / program, "-D", "data", *args]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "host", "--auth=trust", "--no-sync", "--locale=C", "-E", "UTF8")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}", "start")
        yield port
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres_url(postgres_port):
    """Of a store that does not exist yet."""
    place = f"127.0.0.1:{postgres_port}/postgres"
    return f"postgres://host:{PASSWORD}@{place}?schema=s{uuid.uuid4().hex}"
