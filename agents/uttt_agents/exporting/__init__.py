"""Writing a network as ONNX, or its weights for torch."""
