"""How much memory is in use on the visible NVIDIA devices."""

import ctypes
from collections.abc import Callable
from functools import cache

from gridwright.vendors.cuda import visible_devices


@cache
def memory_gauge() -> Callable[[], int] | None:
    """A function that gives the bytes in use, by any process. None where NVML cannot tell."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    uuids = [device.uuid.encode() for device in visible_devices()]
    handles = [ctypes.c_void_p() for _ in uuids]
    if not uuids or nvml.nvmlInit_v2():
        return None
    for uuid, handle in zip(uuids, handles, strict=True):
        if nvml.nvmlDeviceGetHandleByUUID(uuid, ctypes.byref(handle)):
            return None

    def used(handle: ctypes.c_void_p) -> int:
        total_free_used = (ctypes.c_ulonglong * 3)()
        nvml.nvmlDeviceGetMemoryInfo(handle, total_free_used)
        return int(total_free_used[2])

    return lambda: sum(map(used, handles))
