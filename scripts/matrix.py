"""Run the tests on each supported Python, and with the lowest versions that pyproject.toml allows.

The interpreters are taken from PATH, as python3.11 and so on. One that is missing is a failure.
Each environment is kept under .venv/matrix/. Other arguments go to pytest.
"""

import re
import shutil
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from itertools import chain
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
ENVIRONMENTS = (*PYTHONS, "lowest")
_VERSIONS = "import sqlite3, sys; print(sys.version.split()[0], 'SQLite', sqlite3.sqlite_version)"


def lowest_versions() -> list[str]:
    """Each requirement that has a lower bound, pinned to it."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    return [
        re.sub(r">=([^,;]+)[^;]*", r"==\1", requirement, count=1)
        for requirement in requirements
        if ">=" in requirement.split(";")[0]
    ]


def test_in(name: str, pytest_arguments: list[str]) -> str | None:
    """What went wrong in this environment, or None if its tests pass."""
    interpreter = f"python{PYTHONS[0] if name == 'lowest' else name}"
    if not (program := shutil.which(interpreter)):
        return f"there is no {interpreter} on PATH"
    folder = CHECKOUT / ".venv" / "matrix" / name
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    pins = lowest_versions() if name == "lowest" else []
    steps: dict[str, list[str | Path]] = {
        "venv": [program, "-m", "venv", folder],
        "pip": [python, "-m", "pip", "install", "-q", "--only-binary=scipy", "-e", ".[dev]", *pins],
        "python": [python, "-c", _VERSIONS],
        "pytest": [python, "-m", "pytest", "-q", *pytest_arguments],
    }
    for step, command in steps.items():
        if subprocess.run(command, cwd=CHECKOUT, check=False).returncode:
            return f"{step} failed"
    return None


def main() -> None:
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", action="append", choices=ENVIRONMENTS)
    options, pytest_arguments = parser.parse_known_args()
    problems = {}
    for name in options.only or ENVIRONMENTS:
        print(f"\n== {name}", flush=True)
        problems[name] = test_in(name, pytest_arguments or ["-n", "auto"])
    print("", *(f"{name}: {problem or 'passed'}" for name, problem in problems.items()), sep="\n")
    sys.exit(any(problems.values()))


if __name__ == "__main__":
    main()
