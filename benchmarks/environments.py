"""gradetui and its peers, each installed with only what it declares.

`python -m benchmarks.environments [FOLDER]` makes the environments. A development environment is
slower than a user's: sqlite-utils imports pandas wherever that is installed.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import click

FOLDER = Path(".peers")
PEERS = {"datatui": "0.0.2", "judgekeeper": "0.1.3", "judgegate": "0.1.0"}
_CHECKOUT = Path(__file__).parents[1]
_COMPILE = "import compileall, gradetui; compileall.compile_dir(gradetui.__path__[0], quiet=1)"


def program(folder, package, name=None):
    """A program in the package's environment, or None if that was not made."""
    path = folder / package / "bin" / (name or package)
    return path if path.exists() else None


def activate(folder):
    """Make `gradetui` and `python` mean those of its environment, with bytecode cached."""
    ours = program(folder, "gradetui")
    scripts = ours.parent if ours else sysconfig.get_path("scripts")
    os.environ["PATH"] = f"{scripts}{os.pathsep}{os.environ['PATH']}"
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)
    subprocess.run(["python", "-c", _COMPILE], check=True)


def describe(folder):
    peers = [
        path.name.removesuffix(".dist-info").replace("-", " ")
        for peer in PEERS
        for path in folder.glob(f"{peer}/lib/*/site-packages/{peer}-*.dist-info")
    ]
    where = "an environment of its own" if program(folder, "gradetui") else "this environment"
    return f"gradetui runs in {where}. Peers: {', '.join(peers) or 'none installed'}."


@click.command()
@click.argument("folder", type=Path, default=FOLDER)
def install(folder):
    """Install this checkout and each peer, in an environment of its own under FOLDER."""
    wanted = {peer: [f"{peer}=={version}"] for peer, version in PEERS.items()}
    for package, words in (wanted | {"gradetui": ["--editable", _CHECKOUT]}).items():
        subprocess.run([sys.executable, "-m", "venv", folder / package], check=True)
        subprocess.run([folder / package / "bin/pip", "install", "--quiet", *words], check=True)
    (folder / ".gitignore").write_text("*\n")
    click.echo(describe(folder))


if __name__ == "__main__":
    install()
