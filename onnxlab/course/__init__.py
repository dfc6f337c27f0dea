"""What the notebooks of the course use: checks for exercises, and things to try by mouse.

Each widget also shows as a still picture where widgets do not run.
"""

from onnxlab.course._bits import bits
from onnxlab.course._check import check
from onnxlab.course._inference import inference
from onnxlab.course._listen import listen
from onnxlab.course._sampling import sampling

__all__ = ["bits", "check", "inference", "listen", "sampling"]
