"""A context serves one call at a time. Idle ones are kept, with their workspace, for later."""

import os
import weakref
from collections.abc import Callable
from ctypes import c_void_p
from itertools import count, takewhile

from ._arrays import Arrays
from ._errors import exception
from ._library import ContextOptions, library, openmp

Place = tuple[str | None, int]  # a backend, or None for a GPU if there is one, and a device


def destroy_with(owner: object, destroy: Callable[[], object]) -> None:
    """Not at exit, when a thread may still be solving, nor after a fork, which no GPU survives."""
    maker = os.getpid()
    weakref.finalize(owner, lambda: os.getpid() == maker and destroy()).atexit = False


class Context:
    def __init__(self, place: Place) -> None:
        backend, device = self.place = place
        handle = self.handle = c_void_p()
        options = ContextOptions(None if backend is None else os.fsencode(backend), device)
        status = library.egp_create(handle, options)
        destroy_with(self, lambda: library.egp_destroy(handle))
        self.check(status)
        self.stream: int | None = library.egp_stream(handle)

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, *_: object) -> None:
        idle.setdefault(self.place, []).append(self)

    def message(self) -> str:
        return os.fsdecode(library.egp_message(self.handle))

    def check(self, status: int) -> None:
        if status:
            raise exception(status, self.message())


idle: dict[Place, list[Context]] = {}


def borrow(place: Place) -> Context:
    """For a `with` statement, which gives it back. A list's pop and append are atomic."""
    try:
        return idle[place].pop()
    except LookupError:
        pass
    return Context(place)


def choose(arrays: Arrays, backend: str | None, device: int | None, gain: float) -> Place:
    """Device arrays are solved where they are, and host arrays where the command would."""
    if backend == "auto":
        backend = None
    if arrays.backend:
        if device not in (None, arrays.index):
            raise ValueError(f"the arrays are on device {arrays.index}, not on device {device}")
        return backend or arrays.backend, arrays.index
    if backend is None and device is None and gain < 1:
        return "cpu", 0
    return backend, device or 0


def backends() -> list[str]:
    """The backends in this build, whether or not their devices are present."""
    return [name.decode() for name in takewhile(bool, map(library.egp_backend_name, count()))]


def release_memory() -> None:
    """Frees the workspace that earlier calls have left for later ones."""
    idle.clear()


# GNU OpenMP hangs in a child that inherits a team of threads, so the team is dismissed first.
OMP_PAUSE_SOFT = 1
os.register_at_fork(
    before=lambda: openmp.omp_pause_resource_all(OMP_PAUSE_SOFT), after_in_child=release_memory
)
