"""The process in which ONNX Runtime works, so that no crash or endless run takes the notebook with it."""
