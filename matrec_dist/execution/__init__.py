"""Where tasks run, and the only code that touches Dask."""
