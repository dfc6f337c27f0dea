"""Devices, sessions, inputs, faithful rounding and profiles. It imports ONNX Runtime on first use."""
