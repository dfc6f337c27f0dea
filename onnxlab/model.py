"""The `Model` facade."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import numpy.typing as npt
import onnx
import onnx_ir as ir

from onnxlab.draw.pages import model_page
from onnxlab.errors import TransformError
from onnxlab.graph import load as loading
from onnxlab.graph.copy import working_copy
from onnxlab.graph.elements import Catalog, Node, Nodes, Shape, Tensor
from onnxlab.graph.network import Network, to_network
from onnxlab.graph.proto import to_proto
from onnxlab.graph.save import save
from onnxlab.graph.selection import Patterns, Selection, select
from onnxlab.graph.summary import summary
from onnxlab.graph.surgeon import to_graphsurgeon
from onnxlab.graph.walk import fed_inputs
from onnxlab.infer.lazy import LazyTypes
from onnxlab.infer.problems import Problem
from onnxlab.infer.rules import attach_rules
from onnxlab.infer.stale import drop_stale_shapes, may_be_stale
from onnxlab.infer.tensor_type import TensorType
from onnxlab.runtime.devices import DeviceSpec
from onnxlab.runtime.inputs import Sample
from onnxlab.runtime.loading import newest_opset
from onnxlab.runtime.profiling import Profile, profile
from onnxlab.runtime.progress import Progress, reporting
from onnxlab.runtime.run import Outputs, run
from onnxlab.runtime.signatures import signature
from onnxlab.runtime.stand_in import StandIn
from onnxlab.transforms.cast import KeepIO, cast, float_type
from onnxlab.transforms.cast_resize_io import cast_resize_io
from onnxlab.transforms.changes import Change, Changes, differences
from onnxlab.transforms.contract import Option
from onnxlab.transforms.convert_resize import convert_resize
from onnxlab.transforms.expose import expose
from onnxlab.transforms.extract import extract
from onnxlab.transforms.opset import NEWEST, OLDEST, to_opset
from onnxlab.transforms.rename import rename
from onnxlab.transforms.set_resize_mode import CONVENTIONS, MODES, set_resize_mode
from onnxlab.transforms.site import Known

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs
    from matplotlib.axes import Axes

    from onnxlab.transforms.verify import Validity

Source: TypeAlias = "Model | str | os.PathLike[str] | bytes | onnx.ModelProto | gs.Graph"
FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")


class Model:
    """An ONNX model that never changes. A transform gives a new one, which shares every weight it left alone.

    Get one from `onnxlab.load`.
    """

    # Each public method that returns a "Model" is a transform, and gets a command and a form: see contract.py.

    def __init__(self, model: ir.Model, changes: Iterable[Change] = (), origin: str | None = None) -> None:
        self._ir, self._changes, self._origin = model, Changes(changes), origin
        self._types = LazyTypes(model, signature)
        self._catalog = Catalog(model, self._types)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Every node, with those of subgraphs and each function body once."""
        return tuple(self._catalog.nodes.values())

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The tensors that a caller supplies. Weights are left out, even where the file lists them as inputs."""
        return tuple(Tensor(value, self._catalog.types) for value in fed_inputs(self._ir.graph))

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(Tensor(value, self._catalog.types) for value in self._ir.graph.outputs)

    @property
    def changes(self) -> Changes:
        """What the transform that made this model did or left alone: records with `node`, `applied` and `message`."""
        return self._changes

    def tensor(self, name: str) -> Tensor:
        """The tensor of this name. Raises `InputError` if there is none."""
        return self._catalog.tensor(name)

    def check(self) -> list[Problem]:
        """What ONNX's checker or ONNX Runtime's loader finds invalid, as records with a `node` and a `message`."""
        return list(self._problems)

    @cached_property
    def _problems(self) -> list[Problem]:
        return self._validity.problems()

    @cached_property
    def _validity(self) -> "Validity":
        from onnxlab.transforms.verify import Validity

        return Validity(self._ir, self._types)

    def select(
        self,
        op: Patterns | None = None,
        name: Patterns | None = None,
        scope: Patterns | None = None,
        dtype: npt.DTypeLike | None = None,
    ) -> Selection:
        """The nodes that meet all the given conditions. A list matches if any of its items does.

        Args:
            op: An operator.
            name: A glob for the whole name, such as `"*/attention/*"`.
            scope: Whole parts of a scope, such as `"layer.0/attention"`. A leading slash anchors them at the top.
            dtype: The type of one of the node's outputs.
        """
        return select(self._catalog, op, name, scope, dtype)

    def cast(
        self,
        dtype: Annotated[npt.DTypeLike, Option(choices=FLOAT_TYPES, default="float16")],
        nodes: Nodes | None = None,
        *,
        keep: Nodes | None = None,
        store: Nodes | None = None,
        keep_io: Annotated[KeepIO, Option("flag", flag="--cast-io")] = True,
    ) -> "Model":
        """Make nodes compute in `float16`, `bfloat16`, `float32` or `float64`.

        A node stays as it is if its schema forbids the type, or if it computes sizes. `changes` says which and why.

        Args:
            dtype: The float type to compute in.
            nodes: The nodes to cast. All by default.
            keep: Nodes that stay as they are.
            store: Nodes that compute as they did, and whose large weights are stored in the 16-bit type.
            keep_io: The model's inputs and outputs keep their types. In Python, it also takes the names or globs of
                those that do, and all others take the new type.
        """
        target, chosen, kept = float_type(dtype), self._names(nodes), self._names(keep) or ()
        stored = self._names(store) or ()
        return self._transform(lambda copy: cast(copy, target, chosen, kept, keep_io=keep_io, store=stored))

    def cast_resize_io(self) -> "Model":
        """Run every Resize in float32: its float inputs are cast to float32, and its output back."""
        return self._transform(cast_resize_io)

    def dequantize(self, nodes: Nodes, *, reference: Annotated["Source | None", Option("model")] = None) -> "Model":
        """Make quantized layers compute in float again: QDQ, operator and dynamic forms.

        Args:
            nodes: The layers to dequantize.
            reference: The model that was quantized. It supplies the float weights, which otherwise stay rounded.
                In Python, `nodes` may use its names.
        """
        from onnxlab.transforms.dequantize import dequantize, own_names

        original = None if reference is None else load(reference)
        chosen = own_names(self._catalog, nodes, None if original is None else original._catalog)
        floats = None if original is None else original._ir
        return self._checked(self._transform(lambda copy: dequantize(copy, chosen, floats)))

    def convert_resize(self, nodes: Nodes | None = None, *, to: Literal["sizes", "scales"] = "sizes") -> "Model":
        """Make Resizes take `sizes` or `scales`, with the same results.

        Raises `TransformError`, naming the node, where the other form would give other values.

        Args:
            nodes: The Resizes among these are converted. All by default.
            to: The input that gives the output's shape.
        """
        chosen = self._names(nodes)
        return self._checked(self._transform(lambda copy: convert_resize(copy, self._known, chosen, to)))

    def set_resize_mode(
        self,
        nodes: Nodes | None = None,
        *,
        mode: Annotated[str | None, Option(choices=MODES)] = None,
        coordinates: Annotated[str | None, Option(choices=CONVENTIONS)] = None,
    ) -> "Model":
        """Give Resizes another interpolation mode or coordinate transformation. Their values change.

        Args:
            nodes: The Resizes among these are changed. All by default.
            mode: How to interpolate.
            coordinates: The `coordinate_transformation_mode`.
        """
        chosen = self._names(nodes)
        result = self._transform(lambda copy: set_resize_mode(copy, self._known, chosen, mode, coordinates))
        return self._checked(result, "Choose another mode, or leave this node out.", run=True)

    def to_opset(self, n: Annotated[int, Option(choices=range(OLDEST, NEWEST + 1))]) -> "Model":
        """Convert the model to another opset, with the same results.

        Raises `TransformError`, naming the node, where that opset cannot express the same computation.

        Args:
            n: The opset of ONNX's default domain, from 7 up.
        """
        result = self._transform(lambda copy: to_opset(copy, self._known, n, _analyse))
        remedy = f"Opset {n} cannot take this node as it is. Choose an opset nearer to the model's."
        return self._checked(result, remedy, is_asked_for=n > newest_opset())

    def set_input_shapes(
        self, shapes: Annotated[Mapping[str, Iterable[int | str | None] | str], Option("shapes")]
    ) -> "Model":
        """Give inputs other shapes, and infer the shapes of the outputs again.

        `model.set_input_shapes({"image": ["N", 3, 224, 224]})` makes a batch dynamic. A node with a hard-coded old
        size is fixed, or else named in a `TransformError`. A run checks the result.

        Args:
            shapes: The new shape of each input that changes.
        """
        from onnxlab.transforms.set_input_shapes import set_input_shapes

        return self._checked(self._transform(lambda copy: set_input_shapes(copy, shapes, self._ir)))

    def extract(self, nodes: Nodes) -> "Model":
        """Keep only some nodes, as a model that runs.

        Args:
            nodes: The nodes to keep. The tensors at the cut become the inputs and outputs, under their names.
        """
        chosen = self._catalog.names(nodes)
        return self._checked(self._transform(lambda copy: extract(copy, self._known, chosen)))

    def simplify(self) -> "Model":
        """Fold constants, and remove duplicate and unused nodes, with the same results."""
        from onnxlab.transforms.simplify import simplify

        def transform(copy: ir.Model) -> Changes:
            simplify(copy)
            return Changes(differences(self._ir, copy))

        return self._checked(self._transform(transform))

    def rename(self, old: Annotated[str | Node | Tensor, Option("text")], new: str) -> "Model":
        """Rename a node or a tensor. Inputs, outputs and initializers are tensors too.

        A text that names both a node and a tensor renames both. A `Node` or a `Tensor` means only itself.

        Args:
            old: The node or tensor to rename.
            new: A name that no other of its kind has.
        """
        return self._local_transform(lambda copy: rename(copy, old, new))

    def set_attribute(self, node: str | Node, name: str, value: object) -> "Model":
        """Set or remove an attribute of a node. The declared types and shapes follow.

        Raises `TransformError` if the change brings a new problem, or the model no longer runs.

        Args:
            node: The node to change.
            name: The attribute's name.
            value: It is converted to the type in the operator's schema, and `None` removes the attribute.
                `to` and `dtype` take a dtype's name.
        """
        from onnxlab.transforms.set_attribute import set_attribute

        result = self._local_transform(
            lambda copy: set_attribute(copy.model, self._known, copy.node(node), name, value)
        )
        remedy = f"So {name} cannot change alone. Choose another value, or use model.edit."
        return self._checked(result, remedy, run=True)

    def bypass(self, node: str | Node) -> "Model":
        """Remove a node, and pass its data input on to its consumers.

        That is its first input that is neither a constant nor a shape. What only this node read is removed too, and
        an output of the model keeps its name. Raises `TransformError` if that brings a new problem, or the model no
        longer runs.

        Args:
            node: The node to remove.
        """
        from onnxlab.transforms.bypass import bypass

        roles = {name: vertex["role"] for name, vertex in self.to_networkx().nodes.items()}
        result = self._local_transform(lambda copy: bypass(copy.model, self._known, roles, copy.node(node)))
        remedy = f"So {result.changes[0].node!r} cannot be bypassed alone. Use model.edit."
        return self._checked(result, remedy, run=True)

    def expose(self, tensor: Annotated[str | Tensor | Iterable[str | Tensor], Option("names")]) -> "Model":
        """Add tensors to the model's outputs, with their inferred types and shapes.

        Args:
            tensor: One or several tensors of the main graph.
        """
        return self._local_transform(lambda copy: expose(copy, self._known, tensor))

    def edit(self, fn: Annotated[Callable[["gs.Graph"], object], Option("function")]) -> "Model":
        """Change the model with your own Python code, as a GraphSurgeon graph.

        What GraphSurgeon drops, such as metadata, is restored. The nodes are sorted, and outdated types corrected.
        Raises `TransformError` if the edit brings a new problem, other than an operator that ONNX does not know.

        Args:
            fn: A function that takes the graph and changes it.
        """
        from onnxlab.transforms.edit import edit

        return self._checked(Model(*edit(self._ir, fn)), "Fix that in the same edit.", run=True, is_asked_for=True)

    def run(
        self,
        inputs: Sample | None = None,
        *,
        device: DeviceSpec = "cpu",
        outputs: str | Iterable[str] | None = None,
        faithful: bool = True,
    ) -> Outputs:
        """Run the model once, and give a mapping from tensor names to arrays.

        Args:
            inputs: A mapping, an `.npz` path, or the array of the only input. Seeded ones are generated without it.
            device: `cpu`, `cuda`, `cuda:1`, `tensorrt`, `webgpu`, `gpu` for the best that works, or any provider.
                A pair such as `("cuda", {"use_tf32": 0})` gives the provider options.
            outputs: Tensors of the main graph to return, in place of the model's outputs.
            faithful: On the CPU, round every 16-bit result as a GPU does. ONNX Runtime by itself does not.
        """
        return run(self._ir, inputs, device, outputs, faithful, owner=self)

    def session(self, *, device: DeviceSpec = "cpu") -> StandIn:
        """A stand-in for an `InferenceSession`, for your own pipeline. On the CPU it is faithful, as `run` is."""
        return StandIn(self._ir, device)

    def profile(
        self,
        inputs: Sample | None = None,
        *,
        device: DeviceSpec = "cpu",
        repeats: int = 10,
        progress: Progress | bool = True,
    ) -> Profile:
        """Time the model as it is, without faithful rounding: the median of `repeats` runs, and each kernel.

        `progress` is `False` for no bar, or a function that takes the fraction done and a text.
        """
        with reporting(progress) as report:
            return profile(self._ir, inputs, device, repeats, report)

    def save(self, path: str | os.PathLike[str], *, external_data: bool | None = None) -> Path:
        """Write a standard ONNX file. A failure leaves the old file whole, and so models that were opened from it.

        Weights go to a `.data` file beside it if `external_data` is true, or unset and they take over 2 GB.
        No file that another model reads is changed. Raises `InputError`, naming the file, if it cannot be written.
        """
        return save(self._ir, path, external_data)

    def to_proto(self) -> onnx.ModelProto:
        """A protobuf of its own, with all the weights in it."""
        return to_proto(self._ir)

    def to_graphsurgeon(self) -> "gs.Graph":
        """A GraphSurgeon graph of its own. `onnxlab.load` takes it back."""
        return to_graphsurgeon(self._ir)

    def to_networkx(self) -> Network:
        """A `DiGraph` with a vertex for each node's name.

        A vertex has `op`, `domain`, `scope`, the `dtype` of its first output, and a `role`: `"constant"`, `"shape"`
        (it depends on shapes alone) or `"data"`. Its `weights` map the constants that it reads to their `shape`,
        `dtype`, `nbytes` and, for up to four, `values`. An edge has `tensors`. `graph["inputs"]` and `graph["outputs"]`
        map the model's own to their `dtype`, the `containers` around that (`seq`, `optional`), their declared `shape`,
        and the `nodes` that read or write them.
        """
        return to_network(self._catalog)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the graph with matplotlib, grouped by scope and coloured by dtype."""
        from onnxlab.draw.figure import plot_graph

        def type_of(name: str) -> tuple[str, Shape | None]:
            return self.tensor(name)._type_name, self.tensor(name).shape

        return plot_graph(self.to_networkx(), ax=ax, types=type_of)

    def _names(self, nodes: Nodes | None) -> frozenset[str] | None:
        return None if nodes is None else self._catalog.names(nodes)

    def _local_transform(self, transform: Callable[[Catalog], Changes]) -> "Model":
        """For a change at one place, which also works if the graph has a cycle or a missing tensor elsewhere."""
        return self._transform(lambda copy: transform(Catalog(copy, LazyTypes(copy, signature))), broken=True)

    def _transform(self, transform: Callable[[ir.Model], Changes], *, broken: bool = False) -> "Model":
        copy = working_copy(self._ir, None if broken else TransformError)
        try:
            if may_be_stale(copy.graph) and self._types.analysis.stale:  # This model's analysis is made only once.
                drop_stale_shapes(copy, signature)
            return Model(copy, transform(copy))
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            if not self._problems:
                raise
            raise TransformError(
                f"The model is invalid, and this transform cannot get past that. {self._problems[0]}"
            ) from error

    @property
    def _known(self) -> Known:
        return self._types.analysis.by_name

    def _checked(
        self,
        result: "Model",
        remedy: str = "The transform cannot give a valid model here.",
        *,
        run: bool = False,
        is_asked_for: bool = False,
    ) -> "Model":
        """`result`, unless it has a new problem, no longer loads or, with `run`, no longer runs."""
        from onnxlab.transforms.verify import require_loading, require_running

        before, after = self._validity, result._validity
        notes = require_loading(before, after, remedy, is_asked_for=is_asked_for)
        if run and not notes:
            notes = require_running(before, after, remedy, is_asked_for=is_asked_for)
        result._changes = Changes([*result._changes, *notes])
        return result

    def __repr__(self) -> str:
        return f"<Model {self._ir.graph.name or ''!r}: {summary(self._ir)}>"

    def _repr_html_(self) -> str:
        return model_page(self.to_networkx(), summary(self._ir))


def _analyse(model: ir.Model) -> Known:
    return LazyTypes(model, signature).analysis.by_name


def load(source: Source) -> Model:
    """Open a model, valid or not.

    `source` is a path, bytes, a `ModelProto`, a GraphSurgeon graph, the model as text, or
    `hf://owner/repo@revision/file.onnx`, where the revision is optional. It is left as it is.
    Raises `LoadError`, saying what the source is, if it is no model.

    Examples:
        >>> load('<ir_version: 8, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = Relu (x) }').nodes
        (<Node 'Relu_y': Relu>,)
    """
    if isinstance(source, Model):
        return source
    model = loading.load(source)
    attach_rules(model)
    return Model(model, origin=loading.address_of(source))


def infer_function(
    function: str | onnx.FunctionProto,
    input_types: Sequence[TensorType | str | None],
    attributes: Mapping[str, Any] | None = None,
) -> list[TensorType]:
    """The types that a function gives for one call. Raises `InferenceError`, naming the node, if it cannot take them.

    A type is a `TensorType`, text such as `"float32[N,3]"`, or `None` for an omitted input.

    Examples:
        >>> infer_function('<opset_import: ["" : 18]> f (y, z) => (w) { w = Add (y, z) }', ["int32[N,3]", "int32[3]"])
        [TensorType(int32[N,3])]
    """
    from onnxlab.infer.function import infer_call

    return infer_call(function, input_types, attributes or {}, signature)
