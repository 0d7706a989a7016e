"""What this machine has of CUDA: the driver, its devices and CUPTI."""

import ctypes
import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from gridwright.vendors.device import Device

_WARP_SIZE = 10
_MULTIPROCESSORS = 16
_THREADS_PER_MULTIPROCESSOR = 39
_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76
_BLOCKS_PER_MULTIPROCESSOR = 106

_TOOLKIT_FOLDERS = ("lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib")
_WHEEL_FOLDERS = ("nvidia/cu[0-9]*/lib", "nvidia/cuda_cupti/lib")


def driver_version() -> tuple[int, int] | None:
    """The newest CUDA version that the driver supports, such as (13, 0). None with no driver."""
    driver, version = _driver(), ctypes.c_int()
    if driver is None or driver.cuDriverGetVersion(ctypes.byref(version)):
        return None
    return version.value // 1000, version.value % 1000 // 10


def visible_devices() -> list[Device]:
    """The devices that CUDA_VISIBLE_DEVICES leaves, in CUDA's order. No context is created.

    Programs started afterwards are unaffected, but a fork of this process cannot use CUDA.
    """
    driver, count = _driver(), ctypes.c_int()
    if driver is None or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    return [_describe(driver, ordinal) for ordinal in range(count.value)]


def find_cupti(environment: Mapping[str, str] = os.environ) -> list[Path]:
    """Every CUPTI in a toolkit, then those from NVIDIA's wheels.

    The probe chooses among them by the driver that the program meets, which may be on another host.
    """
    places = [(root, folder) for root in _toolkits(environment) for folder in _TOOLKIT_FOLDERS]
    places += [(Path(root), folder) for root in sys.path if root for folder in _WHEEL_FOLDERS]
    found: dict[Path, Path] = {}
    for root, folder in places:
        for path in sorted(root.glob(f"{folder}/libcupti.so.[1-9][0-9]")):
            found.setdefault(path.resolve(), path.absolute())
    return list(found.values())


def _toolkits(environment: Mapping[str, str]) -> Iterator[Path]:
    for variable in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"):
        if root := environment.get(variable):
            yield Path(root)
    if nvcc := shutil.which("nvcc", path=environment.get("PATH")):
        yield Path(nvcc).resolve().parent.parent
    yield from sorted(Path("/usr/local").glob("cuda*"))
    yield Path("/opt/cuda")


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def _describe(driver: ctypes.CDLL, ordinal: int) -> Device:
    def attribute(which: int) -> int:
        value = ctypes.c_int()
        driver.cuDeviceGetAttribute(ctypes.byref(value), which, ordinal)
        return value.value

    name, identifier = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    driver.cuDeviceGetName(name, len(name) - 1, ordinal)
    # Drivers before CUDA 11.4 have only the first version, which cannot tell MIG instances apart.
    getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)(identifier, ordinal)
    return Device(
        vendor="nvidia",
        name=name.value.decode(errors="replace"),
        architecture=f"sm_{attribute(_CAPABILITY_MAJOR)}{attribute(_CAPABILITY_MINOR)}",
        multiprocessors=attribute(_MULTIPROCESSORS),
        warp_size=attribute(_WARP_SIZE),
        threads_per_multiprocessor=attribute(_THREADS_PER_MULTIPROCESSOR),
        blocks_per_multiprocessor=attribute(_BLOCKS_PER_MULTIPROCESSOR),
        uuid=f"GPU-{uuid.UUID(bytes=identifier.raw)}",
    )
