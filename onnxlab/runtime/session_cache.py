"""The sessions that are kept for the next run. One goes when its model does."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

MOST = 2
"""A model and its cast. Each session holds a copy of the weights, so more would cost too much."""

_T = TypeVar("_T")
# Oldest first. No lock guards it, since a collection can call `_forget_dead` at any point: each step is atomic.
_KEPT: dict[tuple[weakref.ref[object], Hashable], Any] = {}


def keep(owner: object, key: Hashable, make: Callable[[], _T]) -> _T:
    """What `make` gave for this owner and key, which must not refer to the owner."""
    entry = weakref.ref(owner, _forget_dead), key
    value: _T | None = _KEPT.pop(entry, None)
    if value is None:
        _shrink(MOST - 1)  # First, so that the new one can have the memory.
        value = make()
    _KEPT[entry] = value
    _shrink(MOST)
    return value


def forget_all() -> None:
    _KEPT.clear()


def _shrink(size: int) -> None:
    for entry in list(_KEPT)[::-1][size:]:
        _KEPT.pop(entry, None)


def _forget_dead(_: object) -> None:
    for entry in list(_KEPT):
        if entry[0]() is None:
            _KEPT.pop(entry, None)
