"""Gives the costliest groups of kernels a colour each."""

from collections.abc import Sequence
from dataclasses import dataclass

from gridwright.analysis.wording import listed
from gridwright.output.report.blocks import Key

PALETTE = ("blue", "orange", "green", "pink", "sky", "red", "yellow")
OTHER = "other"


@dataclass(frozen=True)
class Colours:
    by_kernel: dict[str, str]
    legend: list[Key]

    def of(self, kernel: str) -> str:
        return self.by_kernel.get(kernel, OTHER)


def colour_groups(groups: Sequence[Sequence[str]]) -> Colours:
    """Groups, and the kernels in each, come costliest first. A sole group is split up."""
    if len(groups) == 1:
        groups = [[kernel] for kernel in groups[0]]
    coloured = list(zip(groups, PALETTE, strict=False))
    legend = [Key(listed(group, 2 if group[3:] else 3), colour) for group, colour in coloured]
    if len(groups) > len(PALETTE):
        legend.append(Key("Other kernels", OTHER))
    return Colours({kernel: colour for group, colour in coloured for kernel in group}, legend)
