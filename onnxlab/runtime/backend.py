"""The calls into an `InferenceSession`. The worker imports this, so it needs only NumPy and ONNX Runtime."""

import os
import time
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from onnxlab.runtime import providers
from onnxlab.runtime.config import Config, Target
from onnxlab.runtime.extents import Extent

_SAVED = "session.optimized_model_external_initializers"


class Loaded(NamedTuple):
    missing_libraries: tuple[str, ...] | None
    """Not `None` if the device's provider did not start, which the runtime only logs."""
    placement: dict[str, list[tuple[str, str]]]
    """For each provider the names and operators of its nodes. Empty on the CPU."""


def error_text(error: Exception) -> str:
    """ONNX Runtime's errors have no common base, and cannot be pickled."""
    return "out of memory" if isinstance(error, MemoryError) else str(error)


class Backend:
    """ONNX Runtime's errors pass through."""

    def __init__(self, model: bytes, target: Target, config: Config, arrays: Iterable[tuple[str, bool, Any]]) -> None:
        """`arrays` has each external weights file, or else input that every run is fed, with its name."""
        import onnxruntime as ort

        files: dict[str, Any] = {}
        self._constant_feeds: dict[str, Any] = {}
        for name, is_file, array in arrays:
            (files if is_file else self._constant_feeds)[name] = array
        os.environ.update({key: value for key, value in target.environment.items() if os.environ.get(key) != value})
        options, (provider, given) = _options(config), target.chain[0]
        if files:  # The runtime copies them.
            sizes = [data.size for data in files.values()]
            options.add_external_initializers_from_files_in_memory(list(files), list(files.values()), sizes)
        absent = providers.load_cuda_libraries() if providers.short_name(provider) in providers.NVIDIA else ()
        if target.plugin_path:
            if not providers.adapters(provider):
                ort.register_execution_provider_library(f"onnxlab.{provider}", target.plugin_path)
            options.add_provider_for_devices(providers.adapters(provider)[:1], given)
        is_cpu = provider == providers.CPU_PROVIDER
        if not is_cpu:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        optional = {
            "FuseFp16InitializerToFp32NodeTransformer": config.widens_float16,
            "CommonSubexpressionElimination": config.eliminates_repeats,
        }
        self.session = ort.InferenceSession(
            model,
            options,
            None if target.plugin_path else list(target.chain),
            enable_fallback=0,
            disabled_optimizers=[name for name, is_on in optional.items() if not is_on],
        )
        self._memory = target.memory
        self._binding: Any = None
        self._kept: dict[int, dict[int, Any]] = {}
        self.loaded = Loaded(None if provider in self.session.get_providers() else absent, {})
        is_placed = not is_cpu and self.loaded.missing_libraries is None
        for part in self.session.get_provider_graph_assignment_info() if is_placed else ():
            self.loaded.placement.setdefault(part.ep_name, []).extend((n.name, n.op_type) for n in part.get_nodes())

    def run(self, options: Any, feeds: Mapping[str, Any]) -> list[Any]:
        return list(self.session.run(None, {**feeds, **self._constant_feeds}, options))

    def run_for_extents(self, options: Any, feeds: Mapping[str, Any], positions: Container[int]) -> list[Any]:
        """The tensors at `positions` come as their extents."""
        results = enumerate(self.run(options, feeds))
        return [Extent.of(each) if i in positions and isinstance(each, np.ndarray) else each for i, each in results]

    def run_and_keep(
        self, options: Any, feeds: Mapping[str, Any], ticket: int, least: int
    ) -> tuple[list[Any], dict[int, Any]]:
        """Arrays of over `least` bytes wait for `hand_over`. Their shapes and dtypes come instead, by position."""
        results = self.run(options, feeds)
        arrays = ((index, result) for index, result in enumerate(results) if isinstance(result, np.ndarray))
        if kept := {index: array for index, array in arrays if array.nbytes > least and array.dtype.kind in "biuf"}:
            self._kept[ticket] = kept
        rest = [None if index in kept else result for index, result in enumerate(results)]
        return rest, {index: (array.shape, array.dtype) for index, array in kept.items()}

    def hand_over(self, options: Any, ticket: int, places: Mapping[int, Any]) -> dict[int, Any]:
        """Copy each kept array into its place, and return those that have none."""
        kept = self._kept.pop(ticket)
        for index, place in places.items():
            if place is not None:
                np.copyto(place, kept.pop(index))
        return kept

    def hold(self, options: Any, feeds: Mapping[str, Any]) -> bool:
        """Keep the inputs for `time`. Tells whether they, and the outputs, stay on the device."""
        import onnxruntime as ort

        session, self._held = self.session, {**feeds, **self._constant_feeds}
        types = [port.type for port in (*session.get_inputs(), *session.get_outputs())]
        # A binding holds only tensors of numbers.
        if self._memory is None or not all(t.startswith("tensor(") and "string" not in t for t in types):
            return False
        self._binding, self._fence = session.io_binding(), None
        for name, array in self._held.items():
            # This copies the array now, to wherever the kernels that read it want it.
            self._binding.bind_cpu_input(name, np.asarray(array, order="C"))
        self._binding.synchronize_inputs()
        if self._memory[0] == "webgpu":
            # There, `synchronize_outputs` does not wait. Reading one number back does, since the queue is in order.
            self._fence = session.io_binding()
            number = ort.OrtValue.ortvalue_from_shape_and_type([1], np.float32, *self._memory)
            self._fence.bind_ortvalue_output(session.get_outputs()[0].name, number)
        return True

    def time(self, options: Any) -> float:
        """The milliseconds that one run on the held inputs takes, until the device has finished."""
        if self._binding is None:
            start = time.perf_counter()
            self.session.run(None, self._held, options)
            return (time.perf_counter() - start) * 1000
        # The last run's outputs would be written over, and their shapes may depend on the data.
        self._binding.clear_binding_outputs()
        for port in self.session.get_outputs():
            self._binding.bind_output(port.name, *self._memory or ())
        start = time.perf_counter()
        self.session.run_with_iobinding(self._binding, options)
        self._binding.synchronize_outputs()
        if self._fence is not None:
            self._fence.copy_outputs_to_cpu()
        return (time.perf_counter() - start) * 1000

    def end_trace(self, options: Any) -> str:
        """The path of the trace."""
        return str(self.session.end_profiling())


def _options(config: Config) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, config.threads
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{config.level}")
    if config.takes_turns:
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if config.trace_to:
        options.enable_profiling, options.profile_file_prefix = True, config.trace_to
    if config.save_to:
        # The weights go beside the graph, since a protobuf would copy them, and ends at 2 GB.
        options.optimized_model_filepath = config.save_to
        options.add_session_config_entry(f"{_SAVED}_file_name", "weights")
        options.add_session_config_entry(f"{_SAVED}_min_size_in_bytes", "1024")
    return options
