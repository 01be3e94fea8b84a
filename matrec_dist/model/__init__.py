"""A trained model: its stages, its file, and prediction. It needs no Dask, scikit-learn or pipeline."""
