"""Run one of `tetherfold.pipeline.steps` with the JSON objects on standard input as arguments.

Rules reach this through `shell:`, because Snakemake reruns a `script:` whenever it is reinstalled.
"""

import gc
import importlib
import json
import os
import sys
from typing import get_type_hints

from tetherfold.errors import InputError
from tetherfold.settings import from_plain


def main() -> None:
    # Jobs are the unit of parallelism. Snakemake limits the other thread pools.
    os.environ["POLARS_MAX_THREADS"] = "1"
    given = {name: value for line in sys.stdin for name, value in json.loads(line).items()}
    module, name = given["step"].split(".")
    # Collecting among the libraries' own objects costs a short job a fifth of its time.
    gc.disable()
    step = getattr(importlib.import_module(f"tetherfold.pipeline.steps.{module}"), name)
    gc.freeze()
    gc.enable()
    kinds = get_type_hints(step)
    del kinds["return"]
    given["given"] = dict(given)  # several steps may take the same arguments as one record
    try:
        step(**{argument: from_plain(given[argument], kind) for argument, kind in kinds.items()})
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    gc.freeze()


if __name__ == "__main__":
    main()
