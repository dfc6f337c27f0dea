"""What `compare` and `autocast` both print: the verdict, and the measurements behind it."""

from dataclasses import asdict

from onnxlab.accuracy.report import Report
from onnxlab.draw.errors import noise_floor_line, sample_line, step_line, worst_output_line
from onnxlab.draw.numbers import against_tolerance, error_text
from onnxlab.search.result import Fix


def verdict(error: float, tolerance: float, unseen: float | None = None) -> str:
    word = "OK" if max(error, error if unseen is None else unseen) <= tolerance else "Not OK"
    return f"{word}: the error is {error_text(error)}{against_tolerance(error, tolerance, unseen)}"


def opening(result: Report | Fix) -> list[str]:
    """If the reference does not meet the tolerance itself, that comes even before the verdict."""
    unseen = result.unseen_error if isinstance(result, Fix) else None
    return [*map(str, filter(None, [result._sensitivity])), verdict(result.error, result.tolerance, unseen)]


def details(result: Report | Fix) -> list[str]:
    # A fix has a note of its own on the samples that it derived.
    is_own = result.errors.index.get_level_values("sample") < result.coverage.given + result.coverage.generated
    errors, tolerance = result.errors[is_own], result.tolerance
    return [
        *worst_output_line(errors, result.worst_output, tolerance),
        *sample_line(errors, tolerance),
        *step_line(errors, tolerance),
        *(str(note) for note in result.note_data if note not in (result._sensitivity, result.coverage.note)),
        *(() if result._sensitivity else noise_floor_line(result.noise_floor)),
        *result.coverage.sentences,
    ]


def figures(result: Report | Fix) -> dict[str, object]:
    """An output may be called `sample`, so the errors of a row have an object of their own."""
    places = result.errors.index.to_frame().to_dict("records")
    branches = [branch._asdict() for branch in result.coverage.branches_never_ran]
    return {
        **{name: getattr(result, name) for name in ("ok", "error", "tolerance", "worst_output", "noise_floor")},
        "errors": [at | {"errors": row} for at, row in zip(places, result.errors.to_dict("records"), strict=True)],
        "coverage": asdict(result.coverage) | {"branches_never_ran": branches},
        "notes": result.notes,
    }
