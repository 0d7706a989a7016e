"""The interface of a kind of change. docs/architecture.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from gridwright.formats.result import VariantResult
from gridwright.running.budget import Budget
from gridwright.tuning.change import Change
from gridwright.tuning.profile import ProfiledProgram
from gridwright.tuning.sites import LaunchSite


@dataclass(frozen=True, eq=False)
class Proposal:
    """Something that an optimization could change in a program."""

    kind: str
    bound: float  # the most that this could save, as a share of the time that the GPU is in use
    # With a site, its changes are searched inside one run. Without, they take a whole run each.
    site: LaunchSite | None = None
    # Alternatives that need no screening, likeliest first. The rest are tried if that one helps.
    changes: tuple[Change, ...] = ()
    # Its first change is tried only on top of the best of the rest, as it may gain nothing alone.
    goes_last: bool = False


@dataclass(frozen=True)
class Screened:
    """What screening left of a proposal."""

    changes: Sequence[Change] = ()
    reason: str = ""  # why there are none, or no more
    checked_in_memory: bool = False  # replay has compared all that each of them writes
    launch_class: str = ""
    variants: tuple[VariantResult, ...] = ()


class Optimization(ABC):
    """Proposes and screens one kind of change for one program. The pipeline does the rest."""

    needs_full_trace: ClassVar[bool] = False  # with copies and host calls as well as kernels

    def __init__(self, program: ProfiledProgram) -> None:
        self.program = program

    @abstractmethod
    def propose(self) -> Sequence[Proposal]:
        """From the baseline's trace alone: it runs nothing."""

    def screen(self, proposals: Sequence[Proposal], budget: Budget) -> Mapping[Proposal, Screened]:
        """Those that the budget did not reach are left out, and may be asked for again."""
        return {proposal: Screened(proposal.changes) for proposal in proposals}

    def screen_by_runs(
        self, proposals: Sequence[Proposal], budget: Budget
    ) -> Mapping[Proposal, Screened]:
        """Of those that `screen` left out, any that take whole runs. Other work may go first."""
        return {}

    def build_on(
        self, site: LaunchSite, own: Screened, others: Sequence[Change], budget: Budget
    ) -> Screened:
        """May add changes that include what other optimizations nominated for the site."""
        return own
