"""A perceptron with two hidden layers, and its training by AdamW."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from matrec_dist.kernels.options import kernel

BATCH = 256
RATE, WARM_UP = 0.01, 100  # the learning rate rises over so many steps, and then falls to nothing
DECAY = 0.2  # of the weights; images unlike the training ones are labelled better with this much
TOKEN_NOISE = 0.3  # added to tokens, which could otherwise tell each training pixel by its place
TOKEN_DROPOUT = 0.1  # the share of pixels that must do without tokens


class Perceptron(NamedTuple):
    """Three layers, with rectifiers between. Each is ``(inputs + 1, outputs)`` float32, its last row the bias."""

    first: np.ndarray
    second: np.ndarray
    third: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """From ``(n, inputs)`` to ``(n, classes)`` logits."""
        return self.activations(rows)[-1]

    def activations(self, rows: np.ndarray) -> list[np.ndarray]:
        """The inputs, and each layer's outputs."""
        values = [rows]
        for layer in self:
            outputs = values[-1] @ layer[:-1]
            outputs += layer[-1]
            if layer is not self.third:
                np.maximum(outputs, 0, out=outputs)
            values.append(outputs)
        return values


def train_perceptron(
    measures: np.ndarray,
    tokens: np.ndarray,
    labels: np.ndarray,
    widths: tuple[int, int, int],
    steps: int,
    rng: np.random.Generator,
) -> Perceptron:
    """Minimise the cross-entropy.

    Parameters
    ----------
    measures
        ``(n, measures)`` float32, in any units.
    tokens
        ``(n, dims)`` float32, centred and scaled already; ``dims`` may be 0.
    labels
        ``(n,)`` classes.
    widths
        Of the three layers, the last being the number of classes.
    steps
        Of `BATCH` rows each.

    Returns
    -------
    Perceptron
        Its inputs are the measures, and then the tokens.

    References
    ----------
    Loshchilov and Hutter (2019), Decoupled weight decay regularization.
    """
    count = measures.shape[1]
    some = measures[:: len(measures) // 20_000 + 1].astype(np.float64)
    mean = some.mean(axis=0).astype(np.float32)
    scale = (1 / (some.std(axis=0) + 1e-3)).astype(np.float32)
    sizes = [count + tokens.shape[1], *widths]
    parameters, gradient, momentum, variance = np.zeros((4, sum((a + 1) * b for a, b in pairwise(sizes))), np.float32)
    perceptron, slopes = _laid_over(parameters, sizes), _laid_over(gradient, sizes)
    for layer in perceptron:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    noise = rng.normal(0, TOKEN_NOISE, (16 * BATCH, tokens.shape[1])).astype(np.float32)
    rows = np.empty((BATCH, sizes[0]), np.float32)
    for step in range(steps):
        chosen = rng.integers(len(labels), size=BATCH)
        _gather(measures, mean, scale, tokens, noise[rng.integers(15 * BATCH) :], chosen, rows)
        _backpropagate(perceptron, rows, labels[chosen], slopes)
        rate = RATE * min(1, (step + 1) / WARM_UP) * (1 - step / steps)
        _update(parameters, gradient, momentum, variance, np.float32(rate))
    perceptron.first[:count] *= scale[:, None]
    perceptron.first[-1] -= mean @ perceptron.first[:count]
    return perceptron


def _laid_over(values: np.ndarray, sizes: list[int]) -> Perceptron:
    """Layers that are views of one flat array."""
    shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
    parts = np.split(values, np.cumsum([rows * columns for rows, columns in shapes[:-1]]))
    return Perceptron(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))


def _backpropagate(perceptron: Perceptron, rows: np.ndarray, labels: np.ndarray, slopes: Perceptron) -> None:
    *inputs, scores = perceptron.activations(rows)
    errors = _softmax_errors(scores, labels)
    ones = np.ones(len(rows), np.float32)
    for number in (2, 1, 0):
        np.matmul(inputs[number].T, errors, out=slopes[number][:-1])
        np.matmul(ones, errors, out=slopes[number][-1])
        if number:
            errors = errors @ perceptron[number][:-1].T
            errors *= inputs[number] > 0


@kernel
def _gather(
    measures: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    tokens: np.ndarray,
    noise: np.ndarray,
    chosen: np.ndarray,
    rows: np.ndarray,
) -> None:
    count = measures.shape[1]
    for i in range(len(chosen)):
        source, out = measures[chosen[i]], rows[i]
        for k in range(count):
            out[k] = (source[k] - mean[k]) * scale[k]
        source, out = tokens[chosen[i]], rows[i, count:]
        kept = np.float32(i >= TOKEN_DROPOUT * len(chosen))
        for k in range(len(source)):
            out[k] = (source[k] + noise[i, k]) * kept


@kernel
def _softmax_errors(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The slope of the mean cross-entropy. Odds are kept from vanishing, since subnormal numbers are slow."""
    errors = np.empty_like(scores)
    for i in range(len(scores)):
        top, total = scores[i].max(), np.float32(0)
        for k in range(scores.shape[1]):
            errors[i, k] = np.exp(max(scores[i, k] - top, np.float32(-20)))
            total += errors[i, k]
        for k in range(scores.shape[1]):
            errors[i, k] = (errors[i, k] / total - (k == labels[i])) / len(scores)
    return errors


@kernel
def _update(
    parameters: np.ndarray, gradient: np.ndarray, momentum: np.ndarray, variance: np.ndarray, rate: float
) -> None:
    kept, faint = np.float32(1 - rate * DECAY), np.float32(1e-15)
    for i in range(len(parameters)):
        slope = gradient[i] + faint  # a dead unit's averages would otherwise sink to subnormal numbers
        momentum[i] += np.float32(0.1) * (slope - momentum[i])
        variance[i] += np.float32(0.01) * (slope * slope - variance[i])
        parameters[i] = parameters[i] * kept - rate * momentum[i] / (np.sqrt(variance[i]) + np.float32(1e-8))
