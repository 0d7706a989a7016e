"""The workers of a Dask scheduler, as a pool that may grow and shrink."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm.addressing import get_address_host_port

from gridwright.errors import GridwrightError
from gridwright.running.live import LiveRunner
from gridwright.running.outcome import Outcome
from gridwright.running.pool import Card, CardError, CardLostError, Pool, Tell, card_name
from gridwright.running.start import Start
from gridwright.running.worker import introduce, run_start

_CONNECT_SECONDS = 10
_FETCH_SECONDS = 60
_LOOK_SECONDS = 1.5
_LOST = "it has gone, and its trial runs again"


@contextmanager
def cluster_cards(address: str, folder: Path, patience: float | None, tell: Tell) -> Iterator[Pool]:
    """`patience` is how many seconds to wait for a worker while there is none."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks
    with NamedTemporaryFile(prefix=".marker-", dir=folder) as marker:
        scheduler = _Scheduler(address)
        try:
            yield _Workers(scheduler, str(Path(marker.name).absolute()), patience, tell)
        finally:
            with suppress(OSError):
                scheduler.client.close(timeout=_CONNECT_SECONDS)


class _Scheduler:
    def __init__(self, address: str) -> None:
        self.address = address
        connect: Any = Client  # whose methods have no types
        try:
            get_address_host_port(address)  # a client that fails on this takes 20 s to close
            self.client = connect(
                address, timeout=_CONNECT_SECONDS, set_as_default=False, direct_to_workers=False
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise GridwrightError(
                f"--scheduler {address}: {error}. Give the address that `dask scheduler` prints, "
                "as in tcp://HOST:8786"
            ) from None

    def workers(self) -> list[str]:
        with suppress(OSError, RuntimeError, CancelledError):
            if self.client.status == "running":
                return sorted(self.client.nthreads())
        raise GridwrightError(
            f"the scheduler at {self.address} has gone. The trials so far are kept; start another, "
            "and the same command goes on from them"
        )


class _Workers(Pool):
    def __init__(
        self, scheduler: _Scheduler, marker: str, patience: float | None, tell: Tell
    ) -> None:
        super().__init__(tell=tell)
        self._scheduler, self._marker, self._patience = scheduler, marker, patience
        self._met: dict[str, Card | None] = {}

    def cards(self) -> list[Card]:
        if self._look():
            return super().cards()
        self._tell(f"Waiting for a worker at {self._scheduler.address}")
        deadline = time.monotonic() + (self._patience or math.inf)
        while not self._look():
            if time.monotonic() > deadline:
                raise GridwrightError(
                    f"the budget ran out with no worker at {self._scheduler.address}. Start some, "
                    "and the same command goes on"
                )
            time.sleep(_LOOK_SECONDS)
        return super().cards()

    def _look(self) -> bool:
        """Takes note of who has come and gone. Returns whether any worker can be used."""
        present = self._scheduler.workers()
        for address in self._met.keys() - present:
            if (card := self._met.pop(address)) and card in self._cards:
                self.drop(card, CardLostError("it has gone"))
        if new := [address for address in present if address not in self._met]:
            problems = self._meet(new)
            if problems and not self._cards:
                raise GridwrightError(f"no worker can be used. {problems[0]}")
            for problem in problems:
                self._tell(problem)
        return bool(self._cards)

    def _meet(self, addresses: list[str]) -> list[str]:
        replies = self._scheduler.client.run(
            introduce, self._marker, workers=addresses, on_error="return"
        )
        cards, problems = [], []
        for address, reply in sorted(replies.items()):
            label, self._met[address] = f"the worker at {address}", None
            if isinstance(reply, OSError):
                del self._met[address]  # it is on its way in or out
            elif isinstance(reply, BaseException):
                problems.append(f"Not using {label}: {_explained(reply)}")
            else:
                host, devices = reply
                name = card_name(devices, f"{host}/{address}")
                cards.append(Card(_Remote(self._scheduler, address), name, label, devices))
                self._met[address] = cards[-1]
        self._admit(cards)
        return problems


class _Remote(LiveRunner):
    """Starts programs on one worker. Its recordings are read here, from the shared folder."""

    def __init__(self, scheduler: _Scheduler, address: str) -> None:
        super().__init__()
        self._scheduler, self._address = scheduler, address

    def run(self, start: Start, folder: Path) -> Outcome:
        key, ended = f"gridwright-{uuid.uuid4().hex}", threading.Event()
        future = self._scheduler.client.submit(
            run_start, start, str(folder.absolute()), key, key=key, workers=[self._address]
        )
        future.add_done_callback(lambda _: ended.set())
        try:
            while not ended.wait(_LOOK_SECONDS):
                self._require_worker()  # a task that is tied to a lost worker waits for ever
            return self._fetch(future)
        finally:
            future.release()

    def _fetch(self, future: Any) -> Outcome:
        try:
            outcome: Outcome = future.result(_FETCH_SECONDS)
        except (KilledWorker, CancelledError, TimeoutError):
            raise CardLostError(_LOST) from None
        except Exception as error:
            time.sleep(_LOOK_SECONDS)  # a batch system may be ending the worker's job
            self._require_worker()
            raise CardError(_explained(error)) from None
        return outcome

    def _require_worker(self) -> None:
        if self._address not in self._scheduler.workers():
            raise CardLostError(_LOST)


def _explained(error: BaseException) -> str:
    if isinstance(error, GridwrightError | OSError):
        return str(error)
    return f"{error!r}. Install the same gridwright for the scheduler and every worker"
