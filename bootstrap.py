"""Install tetherfold into .venv beside this file, and run its example or its tests."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / "bin"
TASKS = {
    "install": ["tetherfold", "--version"],
    "example": ["snakemake", "--cores", "2"],
    "test": ["pytest"],
}


def install() -> None:
    """Again only when the requirements have changed."""
    requirements, installed = (ROOT / "pyproject.toml").read_bytes(), BIN.parent / "installed.toml"
    if not installed.exists() or installed.read_bytes() != requirements:
        venv.create(BIN.parent, with_pip=True, symlinks=True)
        if subprocess.call(
            [BIN / "python", "-m", "pip", "install", "--quiet", "-e", f"{ROOT}[dev]"]
        ):
            sys.exit("The installation failed; pip's reason is above.")
        installed.write_bytes(requirements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    arguments, rest = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything checks the version
        sys.exit("tetherfold needs Python 3.11 or later.")
    install()
    os.chdir(ROOT)
    program, *options = TASKS[arguments.task]
    os.execv(BIN / program, [program, *options, *rest])


if __name__ == "__main__":
    main()
