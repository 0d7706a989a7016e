"""Keeps numpy's linear algebra on one thread while a search works.

On matrices of a few hundred rows, waking a pool of threads costs more than the arithmetic, and
the pool then spins on cores that the measured program needs.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy.linalg  # noqa: F401 (loads the library that is looked up below)

# As named by numpy 2's wheels, numpy 1's wheels, a system's OpenBLAS and MKL.
_CONTROLS = (
    ("scipy_openblas_get_num_threads64_", "scipy_openblas_set_num_threads64_"),
    ("openblas_get_num_threads64_", "openblas_set_num_threads64_"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
)
_lock = threading.RLock()  # the count belongs to the whole process


@cache
def thread_controls() -> tuple[Callable[[], int], Callable[[int], object]]:
    """Functions that get and set the count; with an unknown library they do nothing."""
    library = ctypes.CDLL(sys.modules["numpy.linalg._umath_linalg"].__file__)
    for getter, setter in _CONTROLS:
        if hasattr(library, getter) and hasattr(library, setter):
            return library[getter], library[setter]
    return lambda: 1, lambda _: None


@contextmanager
def one_thread() -> Iterator[None]:
    get_count, set_count = thread_controls()
    with _lock:
        before = get_count()
        set_count(1)
        try:
            yield
        finally:
            set_count(before)
