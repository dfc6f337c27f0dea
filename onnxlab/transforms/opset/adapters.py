"""Adapters for changes of an operator's semantics that its schemas do not show. Each converts up or down."""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from onnxlab.graph.walk import constant_of, is_op
from onnxlab.transforms.site import Site

Rule = Callable[[Site, bool], None]
RULES: dict[tuple[str, int], Rule] = {}
"""By operator, and the opset that changed it."""

REDUCTIONS = tuple(
    f"Reduce{kind}" for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")
)
"""Those whose axes became an input in opset 18. ReduceSum's did in 13."""


def rule(opset: int, *ops: str, into: dict[tuple[str, int], Rule] = RULES) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        into.update(dict.fromkeys([(op, opset) for op in ops], function))
        return function

    return register


def count_axes_from_front(site: Site) -> None:
    """Opset 11 allowed negative axes."""
    if is_op(site.node, "Gather", "ScatterElements", "OneHot"):  # These had them before.
        return
    axes = site.input(3) if is_op(site.node, "Slice") else None
    if axes is not None and (given := site.contents(axes)) is not None and (given < 0).any():
        site.set_input(3, site.build.op("Constant", value=ir.Tensor(given % site.rank())))
    for name in ("axis", "axes", "scan_input_axes", "scan_output_axes"):
        if ((given := np.asarray(site.get(name, 0))) < 0).any():
            if name.startswith("scan"):
                site.refuse(f"has negative {name}, which opset 10 lacks.")
            site.set(**{name: (given % (site.rank() + given.size * is_op(site.node, "Unsqueeze"))).tolist()})


@rule(8, "Max", "Min", "Sum", "Mean")
def _broadcasting(site: Site, is_up: bool) -> None:
    shapes = {site.shape(value) for value in site.node.inputs}
    if not is_up and len(site.node.inputs) > 1 and (len(shapes) > 1 or any(s is None or None in s for s in shapes)):
        site.refuse("may broadcast its inputs, which opset 7 cannot.")


@rule(9, "Scan")
def _scan(site: Site, is_up: bool) -> None:
    site.refuse("has a batch axis in opset 8 and none in opset 9.")


@rule(10, "Dropout")
def _mask(site: Site, is_up: bool) -> None:
    if any(value.uses() or value.is_graph_output() for value in site.node.outputs[1:]):
        site.refuse("has a mask that is read, and opsets 9, 10 and 12 each give another.")
    site.node.resize_outputs(1)


@rule(10, "Slice")
def _steps(site: Site, is_up: bool) -> None:
    if not is_up and (steps := site.input(4)) is not None and np.array_equiv(site.contents(steps), 1):  # type: ignore[arg-type]
        site.set_input(4, None)


@rule(11, "Clip")
def _crossed_bounds(site: Site, is_up: bool) -> None:
    low, high = (None if value is None else site.contents(value) for value in (site.input(1), site.input(2)))
    if low is not None and high is not None and low > high:
        site.refuse("has a min above its max, which opset 10 does not allow.")


@rule(11, "Gemm")
def _optional_bias(site: Site, is_up: bool) -> None:
    if not is_up and site.input(2) is None:
        site.set_input(2, site.build.constant([0], site.dtype(site.input(0)).numpy().type))


@rule(12, "Constant")
def _plain_constant(site: Site, is_up: bool) -> None:
    if not is_up and "value" not in site.node.attributes and (tensor := constant_of(site.node.outputs[0])) is not None:
        site.node.attributes.clear()
        site.set(value=tensor)


@rule(12, "Dropout")
def _training(site: Site, is_up: bool) -> None:
    _mask(site, is_up)
    training = site.input(2)
    if not is_up and (training is None or np.array_equiv(site.contents(training), False)):  # type: ignore[arg-type]
        site.pop("seed")
        site.set_input(2, None)
        site.set_input(1, None)  # Without training the ratio does nothing.


@rule(13, "Softmax", "LogSoftmax", "Hardmax")
def _one_axis(site: Site, is_up: bool) -> None:
    """Until opset 13 they worked on all the axes from `axis` on, flattened."""
    axis, source, build = site.get("axis", 1 if is_up else -1), site.input(0), site.build
    shape = site.shape(source)
    if axis == -1 or (shape is not None and axis == len(shape) - 1):
        site.set(axis=axis)
    elif shape is not None and set(shape[axis:][1:]) == {1}:
        site.set(axis=axis)  # As after a global pool.
    elif is_up:
        site.set(axis=1)
        whole = build.op("Shape", source)
        site.set_input(0, build.op("Flatten", source, axis=axis))
        site.follow("Reshape", whole)
    else:
        order = list(range(site.rank()))
        order[axis], order[-1] = order[-1], order[axis]
        site.set(axis=len(order) - 1)
        site.set_input(0, build.op("Transpose", source, perm=order))
        site.follow("Transpose", perm=order)


@rule(13, "QuantizeLinear", "DequantizeLinear")
def _per_axis(site: Site, is_up: bool) -> None:
    if not is_up:
        if site.shape(site.input(1)) not in ((), (1,)):
            site.refuse("has a scale for each channel, which opset 12 lacks.")
        site.pop("axis")


@rule(13, "ReduceSum")
@rule(18, *REDUCTIONS)
def _no_axes(site: Site, is_up: bool) -> None:
    if not is_up and site.input(1) is not None and site.shape(site.input(1)) != (0,):
        site.pop("noop_with_empty_axes")


@rule(14, "BatchNormalization")
def _statistics(site: Site, is_up: bool) -> None:
    if any(value.name for value in site.node.outputs[1:]):
        site.refuse("gives statistics for training, which opsets 13 and 14 define differently.")


@rule(14, "Reshape")
def _zeros(site: Site, is_up: bool) -> None:
    """Without allowzero, a 0 in the shape copies the input's size on that axis. Only an empty tensor meets one."""
    if not site.pop("allowzero") or (target := site.input(1)) is None or _copies_only_zeros(site, target):
        return
    (rank,), build = site.shape(target) or (None,), site.build
    if not isinstance(rank, int):
        site.refuse("uses allowzero=1 with a shape of unknown length, which opset 13 cannot.")
    # So the input is first made empty on just those axes.
    flat = build.op("Reshape", site.input(0), build.constant([1] * (rank - 1) + [-1], np.int64))
    is_nonzero = build.op("Cast", build.op("Cast", target, to=int(ir.DataType.BOOL)), to=int(ir.DataType.INT64))
    site.set_input(0, build.op("Expand", flat, is_nonzero))


def _copies_only_zeros(site: Site, target: ir.Value) -> bool:
    source, result = site.shape(site.input(0)), site.shape(site.node.outputs[0])
    producer = target.producer()
    pieces = producer.inputs if producer is not None and is_op(producer, "Concat") else [target]
    known = [None if piece is None else site.contents(piece) for piece in pieces]
    if any(sizes is not None and -1 in sizes for sizes in known):  # ONNX allows no 0 beside it.
        return True
    if all(sizes is not None and sizes.all() for sizes in known):
        return True
    if source is not None and all(isinstance(size, int) and size > 0 for size in source):
        return True
    return result is not None and all(
        (isinstance(size, int) and size > 0) or (size is not None and (source or ())[axis : axis + 1] == (size,))
        for axis, size in enumerate(result)
    )


@rule(15, "Shape")
def _part_of_shape(site: Site, is_up: bool) -> None:
    start, end = site.pop("start", 0), site.pop("end", 2**63 - 1)
    if (start, end) != (0, 2**63 - 1):
        site.follow("Slice", site.build.constant([start], np.int64), site.build.constant([end], np.int64))


@rule(16, "RoiAlign")
def _half_pixel(site: Site, is_up: bool) -> None:
    if is_up:
        site.set(coordinate_transformation_mode="output_half_pixel")
    elif site.pop("coordinate_transformation_mode") != "output_half_pixel":
        site.refuse("shifts its boxes by half a pixel, which opset 15 cannot.")


@rule(18, "Split")
def _equal_parts(site: Site, is_up: bool) -> None:
    parts = len(site.node.outputs)
    if is_up and site.input(1) is None:
        site.set(num_outputs=parts)
    elif site.pop("num_outputs") is not None:
        shape = site.shape(site.input(0))
        length = None if shape is None else shape[site.get("axis", 0)]
        if not isinstance(length, int):
            site.refuse("splits an axis of dynamic length, perhaps unevenly, which opset 17 cannot.")
        size = -(-length // parts)
        site.set_input(1, site.build.constant([max(0, min(size, length - i * size)) for i in range(parts)], np.int64))


@rule(18, "Pad")
def _padded_axes(site: Site, is_up: bool) -> None:
    if (given := site.input(3)) is not None and (axes := site.contents(given)) is not None:
        rank, build = site.rank(), site.build
        where = np.full(2 * rank, 2 * len(axes))  # The place of the 0 that is appended.
        where[[*(axes % rank), *(axes % rank + rank)]] = np.arange(2 * len(axes))
        pads = build.op("Concat", site.input(1), build.constant([0], np.int64), axis=0)
        site.set_input(1, build.op("Gather", pads, build.constant(where, np.int64)))
        site.set_input(3, None)


@rule(20, "DFT")
def _default_axis(site: Site, is_up: bool) -> None:
    if is_up:
        site.set(axis=site.get("axis", 1))
    elif site.input(2) is None:
        site.set(axis=-2)


@rule(20, "GridSample")
def _mode_names(site: Site, is_up: bool) -> None:
    if not is_up and site.rank() != 4:
        site.refuse("samples a volume, which opset 19 cannot.")
    if (mode := site.get("mode", "nearest")) != "nearest":
        site.set(mode=mode.removeprefix("bi") if is_up else f"bi{mode}")


@rule(24, "Attention")
def _short_mask(site: Site, is_up: bool) -> None:
    """Opset 24 pads a mask that is shorter than the keys, where opset 23 broadcasts it or fails."""
    mask, keys, past = (site.shape(site.input(index)) for index in (3, 1, 4))
    if site.input(3) is None:
        return
    lengths = [shape and shape[-2] for shape in (keys, past) if shape is not None]
    total = lengths[0] if len(lengths) == 1 else sum(n if isinstance(n, int) else 0 for n in lengths)
    if mask and isinstance(mask[-1], int) and isinstance(total, int) and mask[-1] < total:
        site.refuse("has a mask that is shorter than its keys, which opsets 23 and 24 treat differently.")


@rule(28, "Mod")
def _float_remainder(site: Site, is_up: bool) -> None:
    if not is_up and not site.get("fmod", 0) and site.dtype(site.input(0)).is_floating_point():
        site.refuse("takes the remainder of floats with fmod=0, which opset 27 lacks.")


@rule(29, "HammingWindow")
def _coefficients(site: Site, is_up: bool) -> None:
    old = float(np.float32(25 / 46)), float(np.float32(21 / 46))
    if is_up:
        site.set(alpha=old[0], beta=old[1])
    elif (site.pop("alpha"), site.pop("beta")) != old:
        site.refuse("has other coefficients than the 25/46 and 21/46 of opset 28.")


@rule(29, "Gemm")
def _batched(site: Site, is_up: bool) -> None:
    if not is_up and site.rank() != 2:
        site.refuse("multiplies a tensor that is no matrix, which opset 28 cannot.")


@rule(29, "LinearAttention", "CausalConvWithState")
def _rewritten(site: Site, is_up: bool) -> None:
    site.refuse("was redefined in opset 29.")
