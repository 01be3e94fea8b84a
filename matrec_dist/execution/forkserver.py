"""The name under which a test still finds the workers' imports."""

from matrec_dist.execution.local import PREDICTION

__all__ = ["PREDICTION"]
