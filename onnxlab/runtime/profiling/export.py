"""A profile as a file."""

import csv
import io
import json
import math
import os
from pathlib import Path
from typing import Any

from onnxlab.errors import InputError
from onnxlab.graph.atomic import user_path, write_file
from onnxlab.runtime.profiling.measurements import Measurements
from onnxlab.runtime.profiling.table import Row


def export(profile: Measurements, destination: str | os.PathLike[str]) -> Path:
    path = user_path(destination)
    if (write := {".json": _trace, ".csv": _table}.get(path.suffix.lower())) is None:
        raise InputError(f"Cannot save a profile as {path.name!r}. End the name in .json for a trace, or in .csv.")
    write_file(path, write(profile).encode())
    return path


def _trace(profile: Measurements) -> str:
    """The Trace Event format, with a track for each device."""
    tracks = {device: index + 1 for index, device in enumerate(sorted({row.device for row in profile._rows}))}
    events: list[dict[str, Any]] = [
        {"ph": "M", "pid": 1, "tid": 0, "name": "process_name", "args": {"name": f"One run on {profile.device}"}},
        *({"ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": {"name": d}} for d, tid in tracks.items()),
    ]
    for span in profile._spans:
        row = profile._rows[span.row]
        args = {key: value for key, value in row._asdict().items() if not _is_nan(value)}
        times = {"ts": round(span.start_ms * 1000), "dur": round(span.duration_ms * 1000)}
        name = row.node or row.op
        events.append(
            {"ph": "X", "pid": 1, "tid": tracks[row.device], "name": name, "cat": row.op, "args": args} | times
        )
    about = {"device": profile.device, "latency_ms": profile.latency_ms, "notes": profile.notes}
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms", "otherData": about}, allow_nan=False)


def _table(profile: Measurements) -> str:
    text = io.StringIO()
    # Quotes keep a name whole where a spreadsheet splits at semicolons or tabs.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(Row._fields)
    writer.writerows(map(_cell, row) for row in profile._rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # A spreadsheet would take it for a formula.
    return None if _is_nan(value) else value


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)
