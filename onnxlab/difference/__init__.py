"""What differs between two models. It is not named `diff`, which would hide the function `onnxlab.diff`."""
