"""ONNX Runtime's error texts, without what only its developers can use."""

import re

_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h|cpp):\d+ (?:[^()]*::[^()]*\([^()]*\)(?: const)? )?"
    r"|Exception during initialization: |\[with [^\]]*\] "
    r"| ; GPU=-?\d+ ; hostname=.*? ; expr=.*?;"  # A CUDA error names the machine, and people paste errors in public.
)


def plain(error: BaseException) -> str:
    return _NOISE.sub("", str(error)).strip()
