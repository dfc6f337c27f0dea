"""Carry out a plan: retype values, convert weights, and put a Cast wherever two types meet."""

import copy
from collections.abc import Iterator

import onnx_ir as ir

from onnxlab.graph.elements import dtype_name
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import can_be_output, insert_after_source, is_used, remove_node, scope_metadata, swap_names
from onnxlab.graph.walk import all_graphs, constant_of, defined_values, is_op, name_of
from onnxlab.infer.output_type import choose_output_type
from onnxlab.infer.ties import Use
from onnxlab.infer.type_text import FLOATS, element, is_tensor
from onnxlab.transforms.cast.clamps import add_clamps
from onnxlab.transforms.cast.constants import VALUE_ATTRIBUTES, clamp_record, clamped, convert, out_of_range
from onnxlab.transforms.cast.groups import is_bridge, takes_any_type
from onnxlab.transforms.cast.guards import add_guards
from onnxlab.transforms.cast.interface import Interface
from onnxlab.transforms.cast.plan import Plan
from onnxlab.transforms.changes import Change


def apply_plan(model: ir.Model, plan: Plan, clamped_casts: list[ir.Node], interface: Interface) -> list[Change]:
    """Returns records of what the plan could not foresee: clamped constants, and Casts that went.

    `clamped_casts` are those that an earlier cast had put a clamp before.
    """
    rewrite = _Rewrite(model, plan)
    rewrite.retype_nodes()
    rewrite.retype_outputs(interface)
    rewrite.skip_bridges()
    rewrite.retype_sources(interface)
    rewrite.drop_redundant_bridges()
    supplied = rewrite.insert_casts()
    nodes = (*clamped_casts, *(group.node for group in plan.groups if group in plan.converted), *supplied)
    casts = [node for node in nodes if is_op(node, "Cast", "CastLike") and node.graph is not None]
    clamps = list(add_clamps(model, casts, plan.groups, rewrite.dtypes, rewrite.fresh))
    return [*rewrite.records, *clamps, *add_guards(model, rewrite.dtypes, rewrite.fresh)]


class _Rewrite:
    def __init__(self, model: ir.Model, plan: Plan) -> None:
        self._model, self._plan, self.fresh = model, plan, Namer.of(model)
        self._graphs = list(all_graphs(model))
        self.records: list[Change] = []
        self.dtypes = {
            value: dtype for value, type_ in plan.types.items() if (dtype := element(type_)) in FLOATS and dtype
        }
        """What each float value holds."""
        self._wanted = {use: self.dtypes[use.value] for use in self._float_uses() if not takes_any_type(use)}
        """What each use must be given. Unless the plan says otherwise, that is what it had."""
        self._changed = {use for group in plan.converted for use in group.reads if use in self._wanted}
        self._wanted.update(dict.fromkeys(self._changed, plan.dtype))
        nodes = (node for graph in self._graphs for node in graph if node not in plan.targets.kept)
        self._bridges = dict.fromkeys(node for node in nodes if is_bridge(node, plan.types) and is_used(node))

    def _float_uses(self) -> Iterator[Use]:
        for graph in self._graphs:
            owners: list[ir.Node | ir.Graph] = [*graph, graph]
            for owner in owners:
                for index, value in enumerate(owner.inputs if isinstance(owner, ir.Node) else owner.outputs):
                    if value is not None and value in self.dtypes and is_tensor(self._plan.types[value]):
                        yield Use(owner, index)

    def _retype(self, value: ir.Value) -> None:
        self.dtypes[value] = self._plan.dtype
        if value.type is not None:
            value.type = _with_element(value.type, self._plan.dtype)

    def _converted(self, tensor: ir.TensorProtocol, dtype: ir.DataType, name: str, node: ir.Node) -> ir.TensorProtocol:
        for number in {abs(number) > 1: number for number in reversed(out_of_range(tensor, dtype))}.values():
            self.records.append(clamp_record(node, name, number, dtype))
        return convert(tensor, dtype)

    def retype_nodes(self) -> None:
        plan = self._plan
        touched = {group.node for group in plan.converted}
        for group in plan.groups:
            # An attribute that was absent may have meant "as the input", so it is written even for a type that stays.
            if group.chooser and group.node in touched:
                node, dtype = group.node, plan.dtype if group in plan.converted else group.dtype
                choose_output_type(node, group.chooser, dtype, lambda t: self._converted(t, dtype, "value", node))  # noqa: B023
            if group in plan.converted:
                self._clamp_attributes(group.node)
                for value in group.writes:
                    self._retype(value)

    def _clamp_attributes(self, node: ir.Node) -> None:
        """Before opset 11, Clip and Pad have float attributes, which a kernel rounds to the type of its data."""
        for name in VALUE_ATTRIBUTES[node.op_type] if is_op(node, "Clip", "Pad") else ():
            number = node.attributes[name].value if name in node.attributes else None
            if number is not None and out_of_range(tensor := ir.tensor(number), dtype := self._plan.dtype):
                self._converted(tensor, dtype, name, node)
                node.attributes[name] = ir.AttrFloat32(name, clamped(number, dtype))

    def retype_outputs(self, interface: Interface) -> None:
        """A free output of the model takes the new type if it is forced to, or if what computes it did."""
        graph, plan = self._model.graph, self._plan
        for index, value in enumerate(graph.outputs):
            if value.name not in interface.free:
                continue
            use = Use(graph, index)
            source = self._origin(use) if use in self._wanted else value
            computed = source.producer() is not None and constant_of(source) is None
            follows = interface.is_forced or self.dtypes.get(source) == plan.dtype or not computed
            if self._wanted.get(use, plan.dtype) != plan.dtype and follows:
                self._wanted[use] = plan.dtype
                self._changed.add(use)

    def _origin(self, use: Use) -> ir.Value:
        """What `use` reads, before any bridges. An output must still come from a node of its graph, and be one."""
        value = use.value
        while (bridge := value.producer()) in self._bridges and bridge and (source := bridge.inputs[0]) is not None:
            if isinstance(use.owner, ir.Graph) and not can_be_output(source, use.owner):
                break
            value = source
        return value

    def _read(self, use: Use, value: ir.Value) -> None:
        old = use.value
        use.read(value)
        if isinstance(use.owner, ir.Graph) and old is not value:
            value.shape = value.shape if old.shape is None else old.shape
            value.type = None if old.type is None else _with_element(old.type, self.dtypes[value])
            if use.owner is self._model.graph and not old.is_graph_output():
                swap_names(old, value)

    def skip_bridges(self) -> None:
        """A use that changes type reads the source of a Cast, so that casting back and forth piles none up."""
        for use in self._wanted:
            if use in self._changed:
                self._read(use, self._origin(use))
        for bridge in reversed(list(self._bridges)):
            if not is_used(bridge):
                self._remove(bridge)

    def _remove(self, bridge: ir.Node) -> None:
        remove_node(bridge)
        del self._bridges[bridge]
        self.records.append(Change(name_of(bridge), True, "Removed: nothing needs this Cast any more.", "removed"))

    def retype_sources(self, interface: Interface) -> None:
        """A constant or a free input takes the new type if all its readers want it, or take it through a Cast."""
        plan, readers = self._plan, dict[ir.Value, list[Use]]()
        touched = {group.node for group in plan.converted}
        for use in self._wanted:
            readers.setdefault(use.value, []).append(use)
        for value in [value for graph in self._graphs for value in defined_values(graph)]:
            if self.dtypes.get(value, plan.dtype) == plan.dtype or not is_tensor(plan.types[value]):
                continue
            tensor, producer, uses = constant_of(value), value.producer(), readers.get(value, [])
            is_input = (
                tensor is None
                and producer is None
                and value.graph is self._model.graph
                and value.name in interface.free
            )
            casts = [node for node in value.consumers() if is_op(node, "Cast", "CastLike") and node.inputs[0] is value]
            is_wanted = not self._changed.isdisjoint(uses) or not touched.isdisjoint(casts)
            stored = dict.fromkeys(use for use in uses if use in plan.stored)
            if not (is_input or stored) and (tensor is None or not is_wanted or producer in plan.targets.kept):
                continue
            wanted = {self._wanted[use] for use in uses if use not in stored}
            wanted |= {self.dtypes.get(node.outputs[0], ir.DataType.UNDEFINED) for node in casts}
            if wanted - {plan.dtype} and not (is_input and interface.is_forced):
                continue
            self.records += [self._stored_record(use) for use in stored]
            self._retype(value)
            if tensor is not None:
                user = producer or next(iter(value.consumers()), None)
                converted = (
                    self._converted(tensor, plan.dtype, name_of(value), user) if user else convert(tensor, plan.dtype)
                )
                if producer is None:
                    value.const_value = converted
                else:
                    producer.attributes.clear()
                    producer.attributes["value"] = ir.AttrTensor("value", converted)

    def _stored_record(self, use: Use) -> Change:
        assert isinstance(use.owner, ir.Node)
        old, new = dtype_name(self._wanted[use]), dtype_name(self._plan.dtype)
        figures = {"tensor": name_of(use.value), "old": old, "new": new}
        return Change(name_of(use.owner), True, f"Computes in {old}, with weights stored in {new}.", "stored", figures)

    def drop_redundant_bridges(self) -> None:
        for bridge in list(self._bridges):
            source, result, graph = bridge.inputs[0], bridge.outputs[0], bridge.graph
            assert source is not None and graph is not None
            if self.dtypes[source] == self.dtypes[result] and (
                not result.is_graph_output() or can_be_output(source, graph)
            ):
                for index in [i for i, output in enumerate(graph.outputs) if output is result]:
                    self._read(Use(graph, index), source)
                result.replace_all_uses_with(source)
                self._remove(bridge)

    def insert_casts(self) -> list[ir.Node]:
        """Returns the nodes that supply a value in another type."""
        supplied: dict[tuple[ir.Value, ir.DataType], ir.Value] = {}
        for use, dtype in self._wanted.items():
            source = use.value
            if self.dtypes[source] == dtype:
                continue
            if use.owner is self._model.graph and source.producer() is None:
                # An output that is an input or a weight has no name of its own to give a Cast.
                continue
            if (source, dtype) not in supplied:
                supplied[source, dtype] = self._supply(source, dtype, use)
            self._read(use, supplied[source, dtype])
        return [node for value in supplied.values() if (node := value.producer())]

    def _supply(self, source: ir.Value, dtype: ir.DataType, use: Use) -> ir.Value:
        """`source` in `dtype`, where all its readers can see it."""
        producer, tensor, suffix = source.producer(), constant_of(source), dtype_name(dtype)
        if tensor is not None and out_of_range(tensor, dtype) and isinstance(use.owner, ir.Node):
            node = ir.node("Constant", [], {"value": self._converted(tensor, dtype, name_of(source), use.owner)})
        else:
            node = self._existing_cast(source, dtype) or ir.node("Cast", [source], {"to": int(dtype)})
        if node.graph is None:
            node.name = self.fresh(f"{name_of(producer or source)}_to_{suffix}")
            node.outputs[0].name = self.fresh(f"{name_of(source)}_{suffix}")
            node.metadata_props.update(scope_metadata(producer))
        insert_after_source(source, node)
        self.dtypes[node.outputs[0]] = dtype
        return node.outputs[0]

    def _existing_cast(self, source: ir.Value, dtype: ir.DataType) -> ir.Node | None:
        for node in source.consumers():
            fits = is_op(node, "Cast") and node.graph is source.graph and self.dtypes.get(node.outputs[0]) == dtype
            if fits and not (source.is_graph_output() and node.outputs[0].is_graph_output()):
                return node
        return None


def _with_element(type_: ir.TypeProtocol, dtype: ir.DataType) -> ir.TypeProtocol:
    """A copy, since models share their types. It keeps the denotation."""
    if isinstance(type_, ir.TensorType):
        return ir.TensorType(dtype, denotation=type_.denotation)
    copied = copy.deepcopy(type_)
    copied.dtype = dtype
    return copied
