"""Pretrained networks: finding their weights, turning them into ONNX graphs, and running those on ONNX Runtime."""
