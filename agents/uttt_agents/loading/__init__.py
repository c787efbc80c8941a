"""Files as agents or as weights: .py, .pt, .onnx and .zip, and when to trust one."""
