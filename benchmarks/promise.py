"""Whether an ok fix holds on inputs that autocast never saw, and what it keeps for that.

python -m benchmarks.promise FOLDER [NAME[:GIVEN] ...]

FOLDER has NAME.onnx and NAME.inputs/*.npz, as `benchmarks.published` writes them. Piper and Kokoro are downloaded.
The search gets the first GIVEN samples: 1 by default, 0 for generated inputs, or `half`. The second half is unseen.
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort

import onnxlab as ol
from tests.support.models import distance
from tests.support.real import ADDRESSES, other_inputs

TOLERANCE = 1e-2


def case(folder: Path, name: str) -> tuple[ol.Model, list[dict[str, np.ndarray]]]:
    if name in ("piper", "kokoro"):
        return ol.load(ADDRESSES[name]), [other_inputs(name, seed) for seed in range(60 if name == "piper" else 24)]
    files = sorted((folder / f"{name}.inputs").glob("*.npz"))
    return ol.load(folder / f"{name}.onnx"), [dict(np.load(file)) for file in files]


def measure(folder: Path, name: str, given: str) -> None:
    model, samples = case(folder, name)
    half = len(samples) // 2
    start = time.perf_counter()
    fix = ol.autocast(model, samples[: half if given == "half" else int(given)] or None, progress=False)
    took, session, errors = time.perf_counter() - start, model.session(), []
    for sample in samples[half:]:
        pairs = zip(session.run(None, sample), fix.model.run(sample).values(), strict=True)
        errors.append(max(distance(a, b) if a.shape == b.shape else np.inf for a, b in pairs))
    errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
    within = int((errors <= TOLERANCE).sum())
    holds = not fix.ok or (within >= 0.9 * len(errors) and errors.max() <= 2 * TOLERANCE)
    arithmetic = "?" if fix.arithmetic_share is None else f"{fix.arithmetic_share:.0%}"
    print(
        f"{name}, given {fix.coverage.given}: {'ok' if fix.ok else 'not ok'} in {took:.0f} s, "
        f"weights {fix.weight_share:.1%}, arithmetic {arithmetic}, expected {fix.unseen_error:.1e}; "
        f"unseen: {within} of {len(errors)} within, median {np.median(errors):.1e}, worst {errors.max():.1e}"
        f"{'' if holds else '  BROKEN'}",
        flush=True,
    )


def main() -> None:
    ort.set_default_logger_severity(4)
    folder = Path(sys.argv[1])
    for item in sys.argv[2:] or [*sorted(path.stem for path in folder.glob("*.onnx")), "piper", "kokoro"]:
        name, _, given = item.partition(":")
        measure(folder, name, given or "1")


if __name__ == "__main__":
    main()
