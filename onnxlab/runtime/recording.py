"""Capture the inputs that a session gets inside the user's own pipeline."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from onnxlab.errors import InputError
from onnxlab.runtime.arrays import to_array
from onnxlab.runtime.session import Values

# The name of each method's second parameter.
_FEEDS = {"run": "input_feed", "run_async": "input_feed", "run_with_ort_values": "input_dict_ort_values"}
_UNSEEN = "onnxlab.record cannot read the inputs of run_with_iobinding. Turn the pipeline's IO binding off."


@contextmanager
def record(session: Any, *, limit: int | None = None) -> Iterator[list[Values]]:
    """Yield a list that gets a copy of the feeds of each run of `session`, up to `limit` of them.

    `compare` and `autocast` take the list as their inputs. The session works as before, and is restored on exit.
    """
    # A `Model` has a `run` too, with other parameters.
    if not callable(getattr(session, "run", None)) or hasattr(session, "to_proto") or not hasattr(session, "__dict__"):
        raise InputError(
            f"`record` takes an InferenceSession, and got a {type(session).__name__}. "
            "Pass the session that the pipeline holds, or one from model.session()."
        )
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 1):
        raise InputError(f"`limit` is {limit!r}, and must be a whole number of at least 1, or None.")
    samples: list[Values] = []

    def note(keyword: str, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> None:
        feeds = arguments[1] if len(arguments) > 1 else keywords.get(keyword)
        if isinstance(feeds, Mapping) and (limit is None or len(samples) < limit):
            # Pipelines write the next step into the same buffers.
            samples.append({name: _copy(value) for name, value in feeds.items()})

    with ExitStack() as stack:
        for method, keyword in _FEEDS.items():
            stack.enter_context(_watching(session, method, partial(note, keyword)))
        stack.enter_context(_watching(session, "run_with_iobinding", lambda *_: warnings.warn(_UNSEEN, stacklevel=3)))
        yield samples


@contextmanager
def _watching(session: Any, name: str, before: Callable[[tuple[Any, ...], Mapping[str, Any]], None]) -> Iterator[None]:
    method, was_own = getattr(session, name, None), name in vars(session)
    if method is None:
        yield
        return

    def watched(*arguments: Any, **keywords: Any) -> Any:
        if is_open:  # The pipeline may hold on to this function.
            before(arguments, keywords)
        return method(*arguments, **keywords)

    is_open = True
    setattr(session, name, watched)
    try:
        yield
    finally:
        is_open = False
        if was_own:
            setattr(session, name, method)
        else:
            delattr(session, name)


def _copy(value: Any) -> Any:
    if isinstance(value, list):
        return [_copy(item) for item in value]
    return to_array(value).copy() if hasattr(value, "numpy") or hasattr(value, "__array__") else copy.deepcopy(value)
