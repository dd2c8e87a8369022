"""Start Snakemake, show its progress, and turn its failures into one message."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

from tetherfold.errors import InputError
from tetherfold.formats.files import locked, write_text
from tetherfold.paths import ROOT
from tetherfold.pipeline.configuration import load_settings
from tetherfold.settings import to_plain

_PROFILES = ROOT / "workflow" / "profiles"


def run_workflow(
    target: str, config: dict[str, Any], out: Path, cores: int | None, executor: str
) -> None:
    """Snakemake runs in `out`, so a finished or interrupted run is known wherever it is resumed from."""
    config = config | {"results": "."}
    load_settings(config)
    profile = _PROFILES / executor if executor in ("local", "slurm") else Path(executor).absolute()
    if not profile.is_dir():
        raise InputError(f"--executor {executor}: neither local, slurm nor a folder")
    private = out.absolute() / ".snakemake"
    private.mkdir(parents=True, exist_ok=True)
    # Snakemake's own lock outlives a kill, and would have to be lifted by hand.
    with locked(private / "lock", f"{out}: another run is writing here") as lock:
        write_text(private / "config.json", json.dumps(to_plain(config)))
        command = [
            sys.executable,
            "-m",
            "tetherfold.cli.quick_snakemake",
            target,
            "--nolock",
            "--nocolor",
        ]
        command += [
            "--snakefile",
            str(ROOT / "Snakefile"),
            "--configfile",
            str(private / "config.json"),
        ]
        command += ["--profile", str(profile), "--workflow-profile", "none"]
        if cores or executor == "local":
            command += ["--cores", str(cores or "all")]
        with (
            (out / "workflow.log").open("w", buffering=1) as log,
            subprocess.Popen(
                command,
                cwd=out,
                env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONSAFEPATH": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                pass_fds=[lock],
            ) as process,
        ):
            previous = signal.signal(signal.SIGTERM, lambda *_: process.send_signal(signal.SIGINT))
            try:
                errors = _follow(process.stdout or [], log)
            finally:
                signal.signal(signal.SIGTERM, previous)
    if process.returncode:
        raise InputError("\n".join(errors) or f"the workflow stopped; see {out / 'workflow.log'}")


def _follow(lines: Iterable[str], log: TextIO) -> list[str]:
    """Keep every line, show progress and warnings, and return the distinct errors."""
    errors, rule = [], ""
    for line in lines:
        log.write(line)
        if finished := re.match(r"Finished jobid: \d+ \(Rule: (\w+)", line):
            rule = finished[1].replace("_", " ")
        elif progress := re.match(r"(\d+) of (\d+) steps", line):
            print(f"[{progress[1]}/{progress[2]}] {rule}", file=sys.stderr)
        elif line.startswith(("warning: ", "Nothing to be done")):
            print(line.partition(" (all requested")[0].rstrip(), file=sys.stderr)
        elif line.startswith("error: "):
            errors.append(line.removeprefix("error: ").rstrip())
    return list(dict.fromkeys(errors))
