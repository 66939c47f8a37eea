"""Numba's streams and events."""

import contextlib
from collections.abc import Iterator
from typing import Self

from ... import _core
from ..._devices import get_device


class Stream(_core.Stream):
    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Self]:
        yield self
        self.synchronize()

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def stream() -> Stream:
    return Stream(get_device())


def external_stream(ptr: int) -> Stream:
    return Stream(get_device(), ptr)


def default_stream() -> Stream:
    return external_stream(0)


class Event:
    def __init__(self) -> None:
        self._recorded: _core.Event | None = None

    def record(self, stream: Stream | None = None) -> None:
        self._recorded = (stream or default_stream()).record()

    def wait(self, stream: Stream | None = None) -> None:
        if self._recorded:
            (stream or default_stream()).wait_for(self._recorded)

    def synchronize(self) -> None:
        if self._recorded:
            self._recorded.since(self._recorded)

    def elapsed_time(self, evtend: "Event") -> float:
        """Milliseconds."""
        if not (self._recorded and evtend._recorded):
            raise ValueError("both events must have been recorded")
        return 1e3 * evtend._recorded.since(self._recorded)


def event(timing: bool = True) -> Event:
    return Event()


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    return evtstart.elapsed_time(evtend)
