"""How ONNX Runtime is to load a model, as plain data that can go to the worker process."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Config:
    level: Literal["DISABLE_ALL", "ENABLE_BASIC", "ENABLE_EXTENDED", "ENABLE_ALL"] = "ENABLE_ALL"
    """Of the graph optimizer."""
    takes_turns: bool = False
    """One of many sessions. If it kept its memory, or its threads spinning, it would starve the next."""
    threads: int = 0
    """0 leaves the number to the runtime."""
    tf32: bool = True
    widens_float16: bool = False
    """Plain ONNX Runtime widens float16 weights on the CPU and optimizes again, which can crash version 1.32."""
    eliminates_repeats: bool = True
    """Common subexpression elimination is quadratic among the Casts of an emulation, but can decide a fusion."""
    reloads: bool = False
    """Whether each run gets a new session, so that a random operator with a seed draws the same."""
    trace_to: str = ""
    """The start of the path of a trace of every kernel."""
    save_to: str = ""
    """The path for the optimized graph."""
    in_process: bool = False
    """Whether the session lives in this process, which a crash then ends."""


PRODUCTION = Config()
PARTIAL = Config("ENABLE_BASIC", takes_turns=True)
"""For a part of a model. Constants are still folded: a kernel sums in another order when its weight is not one."""
UNOPTIMIZED = Config("DISABLE_ALL", takes_turns=True)


@dataclass(frozen=True)
class Target:
    """The execution providers of a device."""

    chain: tuple[tuple[str, dict[str, Any]], ...]
    """Each provider with its options, the device's own first."""
    plugin_path: str = ""
    memory: tuple[str, int] | None = None
    """The device type and id that `IOBinding` takes. `None` where tensors are handed over in the host's memory."""
    environment: dict[str, str] = field(default_factory=dict)
    """Drivers read their settings from it, and a notebook may set those after the worker has started."""
