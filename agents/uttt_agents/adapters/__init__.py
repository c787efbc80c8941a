"""Ways in for other people's policies: source files, ONNX, SB3 archives and wrappers."""
