"""The list of optimizations. Each is imported only when needed, so that `run` starts quickly."""

from collections.abc import Collection
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from gridwright.tuning.change import Change

if TYPE_CHECKING:
    from gridwright.tuning.optimization import Optimization


class Registration(NamedTuple):
    """Both are given as `module:Class`."""

    change: str
    optimization: str
    changes_kernels: bool = False  # and nothing else, so `--kernels` can confine it


def _in_folder(
    folder: str, change: str, optimization: str, *, kernels: bool = False
) -> Registration:
    package = f"gridwright.optimizations.{folder}"
    return Registration(
        f"{package}.change:{change}", f"{package}.optimization:{optimization}", kernels
    )


LAUNCH_SIZES = "launch-sizes"
# They screen in this order, so the quickest comes first.
OPTIMIZATIONS = {
    "recompile": _in_folder("recompile", "Recompile", "Recompiling", kernels=True),
    LAUNCH_SIZES: _in_folder("launch_sizes", "Resize", "LaunchSizes", kernels=True),
    "early-launch": _in_folder("early_launch", "EarlyLaunch", "EarlyLaunching", kernels=True),
    "block-order": _in_folder("block_order", "AlternateOrder", "BlockOrdering", kernels=True),
    "staged-copies": _in_folder("staged_copies", "StageCopies", "CopyStaging"),
    "small-copies": _in_folder("small_copies", "CopyByKernel", "SmallCopies"),
    "cached-allocations": _in_folder("cached_allocations", "CacheAllocations", "AllocationCaching"),
    "batched-launches": _in_folder("batched_launches", "BatchLaunches", "LaunchBatching"),
    "compressible-memory": _in_folder("compressible_memory", "CompressMemory", "MemoryCompression"),
    "runtime-settings": _in_folder("runtime_settings", "SetVariable", "RuntimeSettings"),
}


def change_type(name: str) -> type[Change]:
    found: type[Change] = resolve_name(OPTIMIZATIONS[name].change)
    return found


def load(names: Collection[str]) -> "list[type[Optimization]]":
    return [
        resolve_name(each.optimization) for name, each in OPTIMIZATIONS.items() if name in names
    ]
