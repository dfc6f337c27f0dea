"""What a small error does not prove."""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from onnxlab.errors import RunError
from onnxlab.infer.type_text import LOW
from onnxlab.precision.judge import Judge
from onnxlab.precision.measure import is_float
from onnxlab.runtime.config import Config
from onnxlab.runtime.failures import CrashError
from onnxlab.runtime.generate import GENERATED_NOTE
from onnxlab.runtime.program import Program
from onnxlab.runtime.run import ran_on

UNLOADABLE = "It ran only with its rounding spelled out."
CRASH_NOTE = (
    "Plain ONNX Runtime crashes while it optimizes this model for the CPU. "
    "Load it there with graph_optimization_level set to ORT_ENABLE_EXTENDED."
)


def caveats(judge: Judge, sample: int, model: ir.Model, program: Program) -> Iterator[str]:
    """Notes on the comparison of `model`, which ran as `program`, with the judge's reference."""
    if program.emulated and program.dtypes & LOW == {ir.DataType.FLOAT16}:
        try:
            plain = Program(model, program.device, faithful=False, comparable=True)
            plain.session(judge.outputs, Config(widens_float16=True))
        except CrashError:
            yield CRASH_NOTE
        except RunError as error:
            yield f"{UNLOADABLE} As it is, {error}"
    elif program.emulated:
        try:
            Program(model, program.device, faithful=False, comparable=True).session(judge.outputs)
        except RunError:
            yield "Plain ONNX Runtime cannot load it on the CPU, which lacks most bfloat16 kernels. Try your GPU."
    if not judge.program.dtypes.isdisjoint(LOW):
        if program.dtypes.isdisjoint(LOW):
            yield "The reference computes in 16 bits, and the candidate does not. The model that is right comes first."
        else:
            yield "The reference computes in 16 bits too, so a fault that both have is not seen."
    expected = judge.expected(sample)
    for name, value in ((name, expected[name]) for name in judge.outputs if isinstance(expected[name], np.ndarray)):
        if not value.size:
            yield f"The reference's output {name!r} is empty, so it proves nothing."
        elif is_float(value) and (skipped := int((~np.isfinite(value)).sum())):
            yield f"The reference's own output {name!r} is NaN or inf in {skipped:,} of {value.size:,} values."
    yield ran_on(program)
    if not program.device.is_cpu and not program.placement:
        program.session(judge.outputs)
    yield from program.placement
    if not judge.program.device.is_cpu:
        yield " ".join([f"The reference ran on {judge.program.device.name}.", *judge.program.placement])
    if judge.samples.generated:
        yield GENERATED_NOTE
