"""Small seeded models, built in code, with their inputs.

Examples:
    >>> model, inputs = transformer_block()
    >>> model.run(inputs)
    <Outputs 'hidden': float32[2,16,64]>
"""

from onnxlab.examples._transformer import transformer_block
from onnxlab.examples._unet import unet

__all__ = ["transformer_block", "unet"]
