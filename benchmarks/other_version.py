"""Runs another version of gridwright, as a peer."""

import site
import sys
from pathlib import Path


def gridwright_from(source: Path) -> list[str]:
    """The command for the version in a `src` folder, with this Python's other packages."""
    if not (source / "gridwright/__init__.py").is_file():
        sys.exit(f"{source} is not the src folder of a version of gridwright.")
    paths = [str(source.resolve()), *site.getsitepackages()]
    start = f"import sys; sys.path += {paths!r}; import runpy; "
    start += "runpy.run_module('gridwright', run_name='__main__')"
    # An editable install's import hook would win over any path, and -S leaves it out.
    return [sys.executable, "-I", "-S", "-c", start]
