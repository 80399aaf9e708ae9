"""Users' own detectors: their code, their ONNX files, and objects that they pass in Python."""
