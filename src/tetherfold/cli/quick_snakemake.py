"""Snakemake's own command, less the second that it spends waiting for an idle timer as it exits."""

import logging
import os
import sys

from snakemake.cli import main

try:
    main()
except SystemExit as stop:
    logging.shutdown()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(1 if stop.code else 0)
