"""Zarr: the feature store and the model file."""
