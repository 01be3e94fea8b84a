"""The stages, and the only code that builds Dask graphs."""
