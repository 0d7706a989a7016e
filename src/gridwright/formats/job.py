"""What to run, what to measure and how to check it: the part common to flags and studies."""

from typing import Literal

from msgspec import Struct


class Objective(Struct, frozen=True, omit_defaults=True):
    pattern: str | None = None  # None: wall time
    maximize: bool = False
    reduce: Literal["last", "mean", "sum", "max"] = "last"

    def speedup(self, before: float, after: float) -> float:
        """Above 1 is better, for either goal."""
        return after / before if self.maximize else before / after


class CheckSpec(Struct, frozen=True, omit_defaults=True):
    """With no pattern, file or command, the check is learnt from all that the program prints."""

    pattern: str | None = None
    files: tuple[str, ...] = ()
    command: tuple[str, ...] = ()  # runs after the program, untimed, under the same sizes
    tolerance: float = 0.0  # relative
    fail_pattern: str | None = None


class Job(Struct, frozen=True, omit_defaults=True):
    argv: tuple[str, ...]
    cwd: str
    objective: Objective = Objective()
    check: CheckSpec = CheckSpec()
    environment: dict[str, str | None] = {}  # changes to the user's own; None unsets
    stdin: str | None = None  # a file, read afresh by each start


LaunchClass = Literal["free", "cover", "block", "grid", "fixed"]


class LaunchSpec(Struct, frozen=True, omit_defaults=True):
    """The user's say in tuning launch sizes. Kernels are named by patterns."""

    kernels: str | None = None
    exclude: str | None = None
    classes: dict[str, LaunchClass] = {}  # taken on trust, in place of screening
    short_command: tuple[str, ...] = ()  # a quicker input to screen on
    never_grow: bool = False
    sanitize: bool = False
