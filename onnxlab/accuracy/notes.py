"""Notes on what limits a comparison: where it ran, and what a small error does not show."""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import RunError
from onnxlab.formats import HALF_TYPES
from onnxlab.formats.arrays import is_float
from onnxlab.reports.findings import Finding
from onnxlab.runtime.config import Config
from onnxlab.runtime.failures import CrashError
from onnxlab.runtime.program import Program
from onnxlab.runtime.run import ran_on


def limit_notes(evaluator: OutputEvaluator, sample: int, model: ir.Model, program: Program) -> Iterator[Finding]:
    """`model` is the candidate, which ran as `program`."""
    if program.emulated:
        is_float16 = program.dtypes & HALF_TYPES == {ir.DataType.FLOAT16}
        try:
            plain = Program(model, program.device, faithful=False, comparable=True)
            plain.session(evaluator.outputs, Config(widens_float16=is_float16))
        except RunError as error:
            if not is_float16:
                yield Finding("no_bfloat16_kernels")
            else:
                yield Finding("load_crashes" if isinstance(error, CrashError) else "load_fails", failure=str(error))
    if not evaluator.program.dtypes.isdisjoint(HALF_TYPES):
        yield Finding("swapped_models" if program.dtypes.isdisjoint(HALF_TYPES) else "half_reference")
    expected = evaluator.expected(sample)
    for name, value in ((name, expected[name]) for name in evaluator.outputs if isinstance(expected[name], np.ndarray)):
        if not value.size:
            yield Finding("empty_output", output=name)
        elif is_float(value) and (skipped := int((~np.isfinite(value)).sum())):
            yield Finding("reference_non_finite", output=name, number=skipped, size=value.size)
    if not program.device.is_cpu and not program.placement:
        program.session(evaluator.outputs)
    yield from (Finding("device", text=text) for text in (ran_on(program), *program.placement))
    if not evaluator.program.device.is_cpu:
        yield Finding(
            "reference_device", device=evaluator.program.device.name, placement=tuple(evaluator.program.placement)
        )
    if evaluator.samples.generated:
        yield Finding("generated_inputs")
