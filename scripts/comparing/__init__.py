"""Compares the service with recorded results, with XLA and with ONNX Runtime."""
