"""Runs a program as if gridwright were not there: same streams, signals and exit status."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from gridwright.errors import GridwrightError

_PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGXCPU,
}
_AWAITED = {*_PASSED_ON, signal.SIGCHLD}
_SET_PARENT_DEATH_SIGNAL = 1


def hold_signals() -> None:
    """Call this before any library starts a thread, which would otherwise take the signals."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)


def run_in_foreground(argv: Sequence[str], environment: Mapping[str, str]) -> int:
    """Returns the exit status, or minus the number of the signal that ended the program."""
    early = signal.sigpending() & _PASSED_ON
    if early:
        return -int(min(early))
    libc = ctypes.CDLL(None)

    def in_child() -> None:
        if sys.platform == "linux":
            libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _AWAITED)

    try:
        # Launchers hand their ranks open descriptors.
        program = subprocess.Popen(argv, env=environment, close_fds=False, preexec_fn=in_child)
    except OSError as error:
        raise GridwrightError(f"{argv[0]}: cannot start it: {error.strerror}") from None
    while program.poll() is None:
        number, from_terminal = _next_signal()
        # The terminal signals its whole foreground group, so the program has that one already.
        if number != signal.SIGCHLD and not from_terminal:
            program.send_signal(number)
    return program.returncode


def exit_like(status: int) -> NoReturn:
    sys.stderr.flush()
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the program has left its own
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
    sys.exit(status if status >= 0 else 128 - status)


def _next_signal() -> tuple[int, bool]:
    if sys.platform != "linux":
        return signal.sigwait(_AWAITED), False
    received = signal.sigwaitinfo(_AWAITED)
    return received.si_signo, received.si_code > 0
