"""A detector of the user's own: Python code or an ONNX file. Only `modules` imports torch."""
