"""gridwright makes a whole GPU program faster without editing it."""

from importlib import import_module
from typing import TYPE_CHECKING

from gridwright.errors import GridwrightError

if TYPE_CHECKING:
    from gridwright.analysis.recording import read_trace
    from gridwright.search.ask_tell import Search
    from gridwright.search.space import Space

__all__ = ["GridwrightError", "Search", "Space", "read_trace"]

# Loaded on first use, so that the command line starts without numpy.
_HOMES = {
    "Search": "gridwright.search.ask_tell",
    "Space": "gridwright.search.space",
    "read_trace": "gridwright.analysis.recording",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridwright' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
