"""Install the last commit from a git URL, outside the checkout, and use it as a stranger would.

The libraries come from the environment that runs this, and gradetui from the wheel alone.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).resolve().parents[1]
FIRST_STEPS = [
    "demo",
    "init",
    "new example example-outputs.jsonl --rubric groundedness",
    "judge example --judge judges/arrival.yaml",
    "report example --out report.html",
    "schema criteria",
]


def main() -> None:
    with TemporaryDirectory() as site, TemporaryDirectory() as project:

        def python(*words: str) -> str:
            environment = os.environ | {"PYTHONPATH": site}
            options = {"cwd": project, "env": environment, "stdout": subprocess.PIPE}
            return subprocess.run([sys.executable, *words], check=True, **options).stdout.decode()

        python("-m", "pip", "install", "--no-deps", "--target", site, f"git+{CHECKOUT.as_uri()}")
        if site not in python("-c", "import gradetui; print(gradetui.__file__)"):
            sys.exit("The checkout was imported in place of the wheel.")
        for step in FIRST_STEPS:
            python("-m", "gradetui", *step.split())
    print(f"The installed wheel ran {len(FIRST_STEPS)} commands.")


if __name__ == "__main__":
    main()
