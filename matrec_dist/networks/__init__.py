"""Pretrained networks: finding their weights, and running them. PyTorch is imported only to run one."""
