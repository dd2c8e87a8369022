"""Comparative protein modelling under restraints learned from known structures."""

from typing import TYPE_CHECKING, Any

from tetherfold.errors import InputError

if TYPE_CHECKING:
    from tetherfold.api import Model, Session, model, score, write

__all__ = ["InputError", "Model", "Session", "model", "score", "write"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'tetherfold' has no attribute {name!r}")
    from tetherfold import api

    return getattr(api, name)
