"""Runs one command to its end or its time limit, and leaves no process behind."""

import atexit
import json
import os
import queue
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from gridwright.errors import GridwrightError
from gridwright.running import keeper
from gridwright.running.capture import Capture

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    environment: Mapping[str, str]  # the whole of it
    cwd: str | None = None
    stdin: str | None = None  # a file


@dataclass(frozen=True)
class Finished:
    status: int  # minus the signal's number, if one ended it
    seconds: float
    stdout: str
    stderr: str
    timed_out: bool = False
    thinned: bool = False  # see `Capture`
    overflowed: bool = False

    def ending(self) -> str:
        """How it ended, with the program's own last words."""
        if self.timed_out:
            return f"still running after {self.seconds:.1f} s"
        if self.status < 0:
            how = f"ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        else:
            how = f"exit status {self.status}"
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return f"{how}: {lines[-1].strip()[:300]}" if lines else how


def changed_environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    """The user's environment, with some variables set and, for None, unset."""
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def find_program(name: str, cwd: str | None = None) -> Path:
    """The file that a command's first word starts."""
    here = Path(cwd or ".") / name
    if os.sep not in name:
        if found := shutil.which(name):
            return Path(found)
        hint = f"; for the file in this folder, write ./{name}" if here.is_file() else ""
        raise GridwrightError(f"{name}: no such program on PATH{hint}")
    if not here.is_file():
        raise GridwrightError(f"{name}: no such program; check the path, or build it first")
    if not os.access(here, os.X_OK):
        raise GridwrightError(
            f"{name}: not executable; run chmod +x on it, or name its interpreter"
        )
    return here


def run_process(
    command: Command, timeout: float | None = None, patterns: Sequence[str] = ()
) -> Finished:
    """Run a command and capture its output. Lines that `patterns` match are always kept."""
    captures = Capture(patterns), Capture(patterns)
    with ExitStack() as stack:
        stdin = stack.enter_context(Path(command.stdin or os.devnull).open("rb"))
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        for reader in readers:
            stack.callback(os.close, reader)
        agent = _Keeper.take()
        stack.callback(agent.release)
        try:
            agent.start(command, [stdin.fileno(), *writers])
        finally:
            for writer in writers:
                os.close(writer)
        timed_out = _collect(dict(zip(readers, captures, strict=True)), agent, timeout)
        status, seconds = agent.wait(command)
    return Finished(
        status,
        seconds,
        captures[0].text(),
        captures[1].text(),
        timed_out,
        thinned=any(capture.thinned for capture in captures),
        overflowed=any(capture.overflowed for capture in captures),
    )


def _collect(captures: dict[int, Capture], agent: "_Keeper", timeout: float | None) -> bool:
    """Read until the keeper has replied and the streams are dry. True if time ran out."""
    deadline = None if timeout is None else time.monotonic() + timeout
    timed_out = ended = False
    with selectors.DefaultSelector() as selector:
        for source in (*captures, agent.channel.fileno()):
            selector.register(source, selectors.EVENT_READ)
        while True:
            wait = None if deadline is None else max(deadline - time.monotonic(), 0)
            ready = selector.select(0 if ended else wait)
            if ended and not ready:
                return timed_out
            for key, _ in ready:
                if key.fd in captures and (data := os.read(key.fd, _CHUNK_BYTES)):
                    captures[key.fd].add(data)
                else:
                    selector.unregister(key.fd)
                    ended = ended or key.fd not in captures
            if not ended and deadline is not None and time.monotonic() >= deadline:
                agent.stop()
                timed_out, deadline = True, None


class _Keeper:
    """Our end of a keeper process. Idle ones are used again, since starting one takes 20 ms."""

    _idle: "queue.SimpleQueue[_Keeper]" = queue.SimpleQueue()

    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._busy = self._stopped = False

    @classmethod
    def take(cls) -> "_Keeper":
        try:
            return cls._idle.get_nowait()
        except queue.Empty:
            return cls()

    @classmethod
    def close_idle(cls) -> None:
        while not cls._idle.empty():
            cls._idle.get().close()

    def start(self, command: Command, streams: list[int]) -> None:
        request = {
            "argv": list(command.argv),
            "cwd": str(Path(command.cwd or ".").absolute()),
            "environment": dict(command.environment),
        }
        data = json.dumps(request).encode()
        self._busy = True
        socket.send_fds(self.channel, [len(data).to_bytes(keeper.LENGTH_BYTES)], streams)
        self.channel.sendall(data)

    def stop(self) -> None:
        self._stopped = True
        self.channel.shutdown(socket.SHUT_WR)

    def wait(self, command: Command) -> tuple[int, float]:
        with self.channel.makefile("rb") as replies:
            line = replies.readline()
        if not line:
            raise GridwrightError(f"{command.argv[0]}: the process that watched it was killed")
        self._busy = False
        reply = json.loads(line)
        if "error" in reply:
            find_program(command.argv[0], command.cwd)
            raise GridwrightError(f"{command.argv[0]}: cannot start it: {reply['error']}")
        return reply["status"], reply["seconds"]

    def release(self) -> None:
        if self._busy or self._stopped:
            self.close()
        else:
            self._idle.put(self)

    def close(self) -> None:
        self.channel.close()
        self._process.wait()


atexit.register(_Keeper.close_idle)
