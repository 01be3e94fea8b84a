"""Ridge regression on labels as 0 and 1, with its leave-one-out errors and its uncertainty in closed form."""

import numpy as np

PENALTY = 0.3  # for coordinates whose mean squared length is 1
INTERCEPT = 0.3  # the constant coordinate


def with_intercept(coordinates: np.ndarray) -> np.ndarray:
    """The design matrix: the coordinates and a constant column."""
    return np.pad(coordinates, ((0, 0), (0, 1)), constant_values=INTERCEPT)


class Ridge:
    """A regression on the rows of a design matrix, for any targets.

    Attributes
    ----------
    inverse
        Of the penalised Gram matrix. Times the penalty, it is the weights' covariance in the Bayesian reading.
    """

    def __init__(self, design_matrix: np.ndarray, penalty: float = PENALTY) -> None:
        self.design_matrix = design_matrix
        gram = design_matrix.T @ design_matrix + penalty * np.eye(design_matrix.shape[1])
        self.inverse = np.linalg.inv(gram).astype(np.float32)

    def weights(self, targets: np.ndarray) -> np.ndarray:
        """``(columns, classes)`` from ``(rows, classes)``."""
        return self.inverse @ (self.design_matrix.T @ targets)

    def held_out_errors(self, targets: np.ndarray) -> np.ndarray:
        """Each target less what a regression on all the other rows would give for it."""
        leverages = (self.design_matrix @ self.inverse * self.design_matrix).sum(axis=1, keepdims=True)
        return (targets - self.design_matrix @ self.weights(targets)) / (1 - leverages).clip(1e-3)
