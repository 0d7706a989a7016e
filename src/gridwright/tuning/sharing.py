"""Hands tasks out to a pool's cards, and hands a task out again if its card fails."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from functools import partial

from gridwright.running.pool import Card, CardError, Pool
from gridwright.running.threads import in_thread


def share_out(
    pool: Pool,
    tasks: Sequence[int],
    work: Callable[[Card, int], None],
    choose: Callable[[list[Card]], list[Card]],
) -> None:
    """Tasks begin in order, on the cards that `choose` picks.

    Any error but a card's own is raised once the tasks that are under way have ended.
    """
    waiting = deque(tasks)
    failures: list[tuple[Card, Exception]] = []

    def serve(card: Card) -> None:
        while all(isinstance(error, CardError) for _, error in failures):
            try:
                task = waiting.popleft()
            except IndexError:
                return
            try:
                work(card, task)
            except Exception as error:
                waiting.appendleft(task)
                failures.append((card, error))
                return

    while waiting:
        first, *others = choose(pool.cards())[: len(waiting)]
        serving = [in_thread(partial(serve, card)) for card in others]
        serve(first)
        wait(serving)
        while failures:
            card, error = failures.pop(0)
            if not isinstance(error, CardError):
                raise error
            pool.drop(card, error)
