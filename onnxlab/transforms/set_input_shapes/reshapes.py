"""Where a Reshape's constant target has the size of an input's axis written into it, and what to write instead."""

import math
from collections.abc import Collection, Sequence

from onnxlab.graph.elements import Shape, shape_text
from onnxlab.transforms.site import Site

_PRIMES = (10007, 10009, 10037, 10039, 10061, 10067, 10069, 10079)  # They stand in for dynamic dimensions.


def new_target(
    site: Site,
    exported: Sequence[int],
    target: Sequence[int],
    old: Shape,
    new: Shape,
    old_sizes: Collection[int],
    *,
    is_open: bool,
) -> list[int]:
    """`target` for an input of shape `new` in place of `old`.

    `exported` is what it was with the old shapes. `old_sizes` are those of the model's inputs that have changed, and
    with `is_open` their new ones are only samples.
    """
    frozen = [size > 0 and size == first for size, first in zip(target, exported, strict=True)]
    grown = {
        axis: now for axis, (was, now) in enumerate(zip(old, new, strict=True)) if isinstance(was, int) and was != now
    }
    stand_ins = dict(zip([axis for axis, dim in enumerate(old) if not isinstance(dim, int)], _PRIMES, strict=False))
    source = [dim if isinstance(dim, int) else stand_ins.get(axis, 0) for axis, dim in enumerate(old)]
    result = _resolved(exported, source)
    if not any(frozen) or not result or 0 in source or math.prod(result) != math.prod(source):
        return list(target)
    homes: dict[int, list[int]] = {}
    for axis in grown:
        if (home := _home(axis, source, result, old_sizes)) is None:
            site.refuse(
                f"makes {shape_text(tuple(target))} of {shape_text(old)}, and nothing says which "
                f"part of that is axis {axis}, whose size changes."
            )
        homes.setdefault(home, []).append(axis)
    fixed = list(target)
    for home, axes in ((home, axes) for home, axes in homes.items() if frozen[home]):
        sizes = [grown[axis] for axis in axes]
        if axes == [home] and source[home] == result[home] and not site.get("allowzero", 0):
            fixed[home] = 0
        elif not is_open and all(isinstance(size, int) for size in sizes):
            fixed[home] = result[home] * math.prod(sizes) // math.prod(source[axis] for axis in axes)  # type: ignore[arg-type]
        else:
            if -1 in fixed:
                spare = fixed.index(-1)
                if spare in homes or any(result[spare] % prime == 0 for prime in stand_ins.values()):
                    site.refuse("would need two dynamic sizes in its constant shape, which can hold one.")
                fixed[spare] = result[spare]
            fixed[home] = -1
    return fixed


def _resolved(target: Sequence[int], source: Sequence[int]) -> list[int]:
    """The old result's shape."""
    sizes = [source[axis] if size == 0 and axis < len(source) else size for axis, size in enumerate(target)]
    rest = math.prod(source) // (math.prod(size for size in sizes if size != -1) or 1)
    return [rest if size == -1 else size for size in sizes]


def _home(axis: int, source: Sequence[int], result: Sequence[int], old_sizes: Collection[int]) -> int | None:
    """The axis of `result` that holds the changing part of `axis`, if that is clear."""
    start, end = math.prod(source[:axis]), math.prod(source[: axis + 1])
    spans = [(math.prod(result[:i]), math.prod(result[: i + 1])) for i in range(len(result))]
    if source[axis] not in old_sizes:
        # It is a product, such as batch times heads, and may come apart again here.
        parts = [i for i, (a, b) in enumerate(spans) if start <= a and b <= end and result[i] in old_sizes]
        if parts[:1] == [0] and axis == 0:
            return 0
        # Elsewhere a size of 1 says little: it may be a new axis.
        if parts := [i for i in parts if result[i] > 1]:
            return parts[0] if len(parts) == 1 else None
    same = [i for i, span in enumerate(spans) if span == (start, end)]
    alike = [i for i in range(len(source)) if (math.prod(source[:i]), math.prod(source[: i + 1])) == (start, end)]
    if same:  # There are several only for a size of 1.
        return same[alike.index(axis)] if len(same) == len(alike) else same[0] if axis == 0 else None
    holders = [i for i, (a, b) in enumerate(spans) if start % a == 0 and b % end == 0 and a < b]
    return holders[0] if len(holders) == 1 else None
