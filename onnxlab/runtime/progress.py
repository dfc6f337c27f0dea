"""Tell how far long work has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[float, str], None]
"""Takes the fraction that is done, and what is going on. What it raises stops the work."""


@contextmanager
def reporting(progress: Progress | bool) -> Iterator[Progress]:
    """`True` stands for a bar that appears once the work has taken a few seconds."""
    if not isinstance(progress, bool):
        yield progress
        return
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
    with tqdm(total=1.0, delay=3, leave=False, miniters=0, bar_format=layout, disable=not progress) as bar:

        def show(fraction: float, text: str) -> None:
            bar.set_description_str(text, refresh=False)
            bar.update(fraction - bar.n)

        yield show


def stage(progress: Progress, start: float, end: float, text: str) -> Callable[[float], None]:
    """Reports on one part of the work, which begins now."""
    progress(start, text)
    return lambda fraction: progress(start + fraction * (end - start), text)
