"""ONNX Runtime's error texts, without what only its developers can use."""

import re

_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h|cpp):\d+ (?:[^()]*::[^()]*\([^()]*\)(?: const)? )?"
)


def plain(error: BaseException) -> str:
    return _NOISE.sub("", str(error)).strip()
