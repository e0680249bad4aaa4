"""A small neural network for the bundled images: 784 pixels, 64 hidden units (ReLU) and 10 class scores.

All its parameters are one flat array, and so is a gradient, so a training step is

    parameters -= learning_rate * network.gradient(parameters, pixels, labels)

`xp` is the array module that holds the parameters: NumPy, or CuPy. Pixels and labels are copied to it as needed,
and the arithmetic is done in the parameters' type.
"""

import math
from types import ModuleType
from typing import Any

import numpy as np

__all__ = ["N_PARAMETERS", "accuracy", "gradient", "initial", "loss"]

Array = Any  # NumPy's or CuPy's

_PIXELS, _HIDDEN, _CLASSES = 784, 64, 10
_SHAPES = (_PIXELS, _HIDDEN), (_HIDDEN,), (_HIDDEN, _CLASSES), (_CLASSES,)
N_PARAMETERS = sum(map(math.prod, _SHAPES))


def initial(seed: int = 0, *, xp: ModuleType = np) -> Array:
    """Return random float32 starting parameters, the same on every device."""
    rng = np.random.default_rng(seed)
    parameters = np.zeros(N_PARAMETERS, np.float32)
    for weights in _layers(parameters)[::2]:
        weights[:] = rng.normal(0, math.sqrt(2 / len(weights)), weights.shape)
    return xp.asarray(parameters)


def gradient(parameters: Array, pixels: Array, labels: Array, *, xp: ModuleType = np) -> Array:
    """Return the gradient of `loss`: the mean over the batch of each image's gradient."""
    inputs, labels = _batch(parameters, pixels, labels, xp)
    hidden, log_probabilities = _forward(parameters, inputs, xp)
    d_scores = (xp.exp(log_probabilities) - _one_hot(labels, xp)) / len(inputs)
    d_hidden = (d_scores @ _layers(parameters)[2].T) * (hidden > 0)
    parts = inputs.T @ d_hidden, d_hidden.sum(axis=0), hidden.T @ d_scores, d_scores.sum(axis=0)
    return xp.concatenate([part.ravel() for part in parts])


def loss(parameters: Array, pixels: Array, labels: Array, *, xp: ModuleType = np) -> float:
    """Return the cross-entropy: the mean of -log(the probability given to the right class)."""
    inputs, labels = _batch(parameters, pixels, labels, xp)
    return -float((_forward(parameters, inputs, xp)[1] * _one_hot(labels, xp)).sum()) / len(inputs)


def accuracy(parameters: Array, pixels: Array, labels: Array, *, xp: ModuleType = np) -> float:
    """Return the share of the images whose likeliest class is the right one."""
    inputs, labels = _batch(parameters, pixels, labels, xp)
    return int((_forward(parameters, inputs, xp)[1].argmax(axis=1) == labels).sum()) / len(inputs)


def _layers(parameters: Array) -> list[Array]:
    """Return views of the hidden layer's weights and biases, then the output layer's."""
    if parameters.shape != (N_PARAMETERS,):
        raise ValueError(f"parameters must be one flat array of {N_PARAMETERS:,}, not of shape {parameters.shape}")
    views, start = [], 0
    for shape in _SHAPES:
        views.append(parameters[start : start + math.prod(shape)].reshape(shape))
        start += math.prod(shape)
    return views


def _batch(parameters: Array, pixels: Array, labels: Array, xp: ModuleType) -> tuple[Array, Array]:
    pixels, labels = xp.asarray(pixels, dtype=parameters.dtype), xp.asarray(labels)
    if pixels.shape[1:] not in ((28, 28), (_PIXELS,)) or len(pixels) == 0:
        raise ValueError(f"pixels must be a batch of one or more 28 x 28 images, not of shape {pixels.shape}")
    if labels.shape != (len(pixels),):
        raise ValueError(f"{len(pixels):,} images need one label each, but labels has shape {labels.shape}")
    if labels.dtype.kind not in "iu" or int(labels.min()) < 0 or int(labels.max()) >= _CLASSES:
        raise ValueError(f"labels must be whole numbers from 0 to {_CLASSES - 1}")
    return pixels.reshape(len(pixels), _PIXELS), labels


def _forward(parameters: Array, inputs: Array, xp: ModuleType) -> tuple[Array, Array]:
    hidden_weights, hidden_biases, output_weights, output_biases = _layers(parameters)
    hidden = xp.maximum(inputs @ hidden_weights + hidden_biases, 0)
    scores = hidden @ output_weights + output_biases
    scores -= scores.max(axis=1, keepdims=True)  # so that exp cannot overflow
    return hidden, scores - xp.log(xp.exp(scores).sum(axis=1, keepdims=True))


def _one_hot(labels: Array, xp: ModuleType) -> Array:
    return labels[:, None] == xp.arange(_CLASSES)
