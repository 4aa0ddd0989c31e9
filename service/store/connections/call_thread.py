"""A thread that runs blocking calls in turn, at about half the cost of `run_in_executor`."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class CallThread:
    def __init__(self, name: str) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._calls, self._is_closed = SimpleQueue(), False
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def run(self, call: Callable[[], T]) -> "asyncio.Future[T]":
        """A call that is cancelled before its turn is never made."""
        if self._is_closed:
            raise RuntimeError(f"the thread {self._thread.name} is closed")
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._calls.put((call, future))
        return future

    def close(self) -> None:
        """Wait for the calls so far."""
        self._is_closed = True
        self._calls.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while waiting := self._calls.get():
            _make(*waiting)
            del waiting  # its result may be large, and the next call far off


def _make(call: Callable[[], T], future: "asyncio.Future[T]") -> None:
    if future.cancelled():
        return
    outcome: tuple[Callable[[Any], None], object]
    try:
        outcome = future.set_result, call()
    except StopIteration as error:  # a future refuses this one, and would then never finish
        outcome = future.set_exception, RuntimeError(repr(error))
    except BaseException as error:
        outcome = future.set_exception, error
    with suppress(RuntimeError):  # its loop has closed, so nobody is waiting
        future.get_loop().call_soon_threadsafe(_settle, future, *outcome)


def _settle(future: "asyncio.Future[Any]", settle: Callable[[Any], None], value: object) -> None:
    if not future.cancelled():
        settle(value)
