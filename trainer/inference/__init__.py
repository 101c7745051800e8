"""Using a finished model: on stored frames, on a file, live, or as ONNX."""
