"""Where the workflow and its resources lie, in a checkout or an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[1]
EXAMPLE = ROOT / "resources" / "example"
SHIPPED_PARAMETERS = ROOT / "resources" / "parameters"
