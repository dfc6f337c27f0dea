"""Choose among a model's inputs or outputs by names and globs."""

from collections.abc import Iterable, Sequence

from onnxlab.errors import InputError, suggestion
from onnxlab.graph.scopes import matches


def matching_names(patterns: str | Iterable[str], names: Sequence[str], keyword: str, noun: str) -> list[str]:
    """In the order of `names`. A pattern that matches nothing is a mistake, so it is refused."""
    chosen: set[str] = set()
    for pattern in patterns if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]:
        if not isinstance(pattern, str):
            raise InputError(f"{keyword} has {pattern!r}, and takes names or globs.")
        if not (found := [pattern] if pattern in names else [name for name in names if matches(name, pattern)]):
            hint = suggestion(pattern, names) or " See `model.inputs` and `model.outputs`."
            raise InputError(f"{keyword} names {pattern!r}, which is no {noun} of the model.{hint}")
        chosen.update(found)
    return [name for name in names if name in chosen]
