"""Time whole runs, with the inputs and outputs on the device."""

import time
from collections.abc import Callable

import numpy as np

from onnxlab.runtime.devices import Device
from onnxlab.runtime.session import Session, Values
from onnxlab.runtime.stopping import run_options

WARM_UP = 2
_WARM_MS = 20  # Two runs of a small model are too few to fill the caches and wake the threads.
_MOST_WARM_UP = 200


class Runner:
    """Runs a session on the same inputs again and again, and returns once the device has finished."""

    def __init__(self, session: Session, device: Device, values: Values) -> None:
        self._session, self._memory, self._feeds = session, device.memory, session.feeds(values)
        types = [port.type for port in (*session.runtime.get_inputs(), *session.runtime.get_outputs())]
        # A binding holds only tensors of numbers.
        self.is_bound = self._memory is not None and all(t.startswith("tensor(") and "string" not in t for t in types)
        if self.is_bound:
            try:
                self._bind()
            except Exception as error:  # ONNX Runtime's errors have no common base.
                raise session.failure(error) from error

    def _bind(self) -> None:
        import onnxruntime as ort

        assert self._memory is not None
        runtime = self._session.runtime
        self._outputs = [port.name for port in runtime.get_outputs()]
        self._binding, self._fence = runtime.io_binding(), None
        for name, array in self._feeds.items():
            # This copies the array now, to wherever the kernels that read it want it.
            self._binding.bind_cpu_input(name, np.asarray(array, order="C"))
        self._binding.synchronize_inputs()
        if self._memory[0] == "webgpu":
            # There, `synchronize_outputs` does not wait. Reading one number back does, since the queue is in order.
            self._fence = runtime.io_binding()
            number = ort.OrtValue.ortvalue_from_shape_and_type([1], np.float32, *self._memory)
            self._fence.bind_ortvalue_output(self._outputs[0], number)

    def run(self) -> float:
        """The milliseconds that one run takes."""
        if not self.is_bound:
            start = time.perf_counter()
            self._session.run_feeds(self._feeds)
            return (time.perf_counter() - start) * 1000
        try:
            # The last run's outputs would be written over, and their shapes may depend on the data.
            self._binding.clear_binding_outputs()
            for name in self._outputs:
                self._binding.bind_output(name, *self._memory or ())
            options, start = run_options(), time.perf_counter()
            self._session.runtime.run_with_iobinding(self._binding, options)
            self._binding.synchronize_outputs()
            if self._fence is not None:
                self._fence.copy_outputs_to_cpu()
            return (time.perf_counter() - start) * 1000
        except Exception as error:
            raise self._session.failure(error) from error


def time_runs(runner: Runner, repeats: int, advance: Callable[[float], None]) -> tuple[float, ...]:
    """The milliseconds of each of `repeats` runs after the warm-up."""
    warm: list[float] = []
    while len(warm) < WARM_UP or (sum(warm[1:]) < _WARM_MS and len(warm) < _MOST_WARM_UP):
        advance(min(len(warm), WARM_UP) / (WARM_UP + repeats))
        warm.append(runner.run())
    times = []
    for done in range(WARM_UP, WARM_UP + repeats):
        advance(done / (WARM_UP + repeats))
        times.append(runner.run())
    return tuple(times)
