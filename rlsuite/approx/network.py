"""A small multilayer network. One point goes through a compiled loop, and a batch through BLAS."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from rlsuite.approx.adam import Adam
from rlsuite.approx.kernels import add_scaled
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled

MAX_WEIGHTS = 10_000_000


class Network(Struct):
    """Layers of `sizes`, from inputs to outputs, with ReLU or tanh between them.

    `weights` holds each layer's (inputs, outputs) matrix and then its biases. The last layer
    starts at zero. With no hidden layer there is no bias either: it is plain w·x.
    """

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator, tanh: bool = False) -> None:
        self.sizes, self.tanh, self.biased = np.array(sizes), tanh, len(sizes) > 2
        self._shapes = list(itertools.pairwise(sizes))
        count = sum((inputs + self.biased) * outputs for inputs, outputs in self._shapes)
        if count > MAX_WEIGHTS:
            raise RlsuiteError(
                f"the network would have {count:,} weights, and the limit is {MAX_WEIGHTS:,}; "
                "make hidden or the features smaller"
            )
        self.weights = np.zeros(count)
        self.scratch_layers = np.zeros((len(sizes), max(sizes[1:])))
        for matrix, _ in self.layers(self.weights)[:-1]:
            matrix[:] = rng.standard_normal(matrix.shape) * math.sqrt((2 - tanh) / len(matrix))

    def layers(self, flat: Floats) -> list[tuple[Floats, Floats]]:
        """Each layer's matrix and biases, as views of the weights or of a gradient."""
        views, start, biased = [], 0, self.biased
        for inputs, outputs in self._shapes:
            middle = start + inputs * outputs
            end = middle + outputs * biased
            views.append((flat[start:middle].reshape(inputs, outputs), flat[middle:end]))
            start = end
        return views

    @compiled
    def _propagate(self, x: Floats, out: Floats) -> None:
        at, last = 0, len(self.sizes) - 1
        for layer in range(1, last + 1):
            width = self.sizes[layer]
            y = out if layer == last else self.scratch_layers[layer][:width]
            for j in range(width):
                y[j] = 0.0
            for i in range(self.sizes[layer - 1] + self.biased):
                signal = x[i] if i < len(x) else 1.0
                if signal != 0:
                    add_scaled(y, signal, self.weights[at : at + width])
                at += width
            if layer < last:
                for j in range(width):
                    y[j] = math.tanh(y[j]) if self.tanh else max(y[j], 0.0)
            x = y

    def output(self, x: Floats) -> Floats:
        out = np.empty(self._shapes[-1][1])
        self._propagate(np.asarray(x, np.float64).ravel(), out)
        return out

    def forward(self, points: Floats) -> list[Floats]:
        """Every layer's activations, from the points to the outputs."""
        activations, tanh = [points], self.tanh
        for left, (matrix, bias) in enumerate(self.layers(self.weights), 1 - len(self._shapes)):
            y = activations[-1] @ matrix
            if len(bias):
                y += bias
            if left:
                y = np.tanh(y, out=y) if tanh else np.maximum(y, 0.0, out=y)
            activations.append(y)
        return activations

    def predict(self, points: Floats) -> Floats:
        return self.forward(points)[-1]

    def backward(self, activations: list[Floats], slope: Floats) -> Floats:
        """Back-propagation: a loss's gradient in the weights, from its `slope` in the outputs."""
        gradient = np.empty_like(self.weights)
        layers, slots = self.layers(self.weights), self.layers(gradient)
        ones = np.ones(len(slope))
        for layer in reversed(range(len(layers))):
            x, (matrix, bias) = activations[layer], slots[layer]
            np.dot(x.T, slope, out=matrix)
            if len(bias):
                np.dot(ones, slope, out=bias)
            if layer:
                slope = slope @ layers[layer][0].T
                slope *= 1 - x * x if self.tanh else x > 0
        return gradient


class NetworkRegressor(Struct):
    """A network that goes on, at each fit, from where the last one left it."""

    _BATCH, _UPDATES, _ALPHA = 128, 50, 2e-3

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator) -> None:
        self.network, self.rng = Network(sizes, rng), rng
        self.adam = Adam(len(self.network.weights))

    def fitter(self, points: Floats) -> Callable[[Floats], None]:
        def fit(targets: Floats) -> None:
            for update in range(self._UPDATES):
                rows = self.rng.integers(len(points), size=self._BATCH)
                activations = self.network.forward(points[rows])
                slope = (activations[-1] - targets[rows]) / self._BATCH
                gradient = self.network.backward(activations, slope)
                # A step that falls to nothing leaves no jitter in the fit.
                alpha = self._ALPHA * (1 - update / self._UPDATES)
                self.adam.descend(self.network.weights, gradient, alpha)

        return fit

    def predict(self, points: Floats) -> Floats:
        return self.network.predict(points)
