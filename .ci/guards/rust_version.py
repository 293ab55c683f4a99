"""Checks that the README and every crate name one version of Rust, and that it is enough."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def numbers(version: str) -> tuple[int, ...]:
    return (*map(int, version.split(".")), 0, 0)[:3]


def packages() -> list[dict[str, Any]]:
    """Our crates, and all that each lock file holds, for every platform and feature."""
    found = []
    for lock in output("git", "ls-files", "*Cargo.lock").splitlines():
        manifest = str(Path(lock).with_name("Cargo.toml"))
        flags = ["--locked", "--all-features", "--format-version=1", "--manifest-path", manifest]
        found += json.loads(output("cargo", "metadata", "--quiet", *flags))["packages"]
    return found


def faults(declared: str, crates: list[dict[str, Any]]) -> list[str]:
    found = set()
    for crate in crates:
        name, needs = f"{crate['name']} {crate['version']}", crate["rust_version"]
        if crate["source"] is None and needs != declared:
            found.add(f"{name} declares Rust {needs}, and the README {declared}")
        elif needs and numbers(needs) > numbers(declared):
            found.add(f"{name} needs Rust {needs}, and the README says {declared}")
    return sorted(found)


def cargo_of(version: str) -> list[str] | None:
    """The command for that version's Cargo, if it is at hand or can be installed."""
    toolchain = ".".join(map(str, numbers(version)))
    cargo = ["rustup", "run", toolchain, "cargo"]
    install = ["rustup", "toolchain", "install", "--no-self-update", "--profile=minimal", toolchain]
    if shutil.which("rustup"):
        for command in [[*cargo, "--version"], install]:
            if subprocess.run(command, check=False).returncode == 0:
                return cargo
    return None


def main() -> None:
    named = set(re.findall(r"Rust\s+(1\.\d+(?:\.\d+)?)", (ROOT / "README.md").read_text("utf-8")))
    if len(named) != 1:
        sys.exit(f"the README must name one version of Rust, and names {sorted(named)}")
    declared = named.pop()
    if found := faults(declared, packages()):
        sys.exit("\n".join(found))
    print(f"the README and the crates declare Rust {declared}, and no dependency asks for more")

    if numbers(output("rustc", "--version").split()[1].split("-")[0])[:2] == numbers(declared)[:2]:
        print("the tests are built with that version")
    elif cargo := cargo_of(declared):
        output(*cargo, "build", "--locked", "--quiet", "--workspace")
        print(f"built with Rust {declared}")
    else:
        print(f"NOT BUILT with Rust {declared}: it is not installed, and rustup cannot fetch it")


if __name__ == "__main__":
    main()
