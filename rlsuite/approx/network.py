"""A small multilayer network in single precision, and the optimisers that train it."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from rlsuite.approx import matrices
from rlsuite.approx.features import Features
from rlsuite.approx.graph import Graph
from rlsuite.approx.matrices import activate, multiply, pass_back
from rlsuite.approx.vectors import Vectors, copy
from rlsuite.arrays import Floats, Singles
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, lanes, rule
from rlsuite.jit.lanes import LANES, Lanes, load, multiply_add, square_root, store, where_above

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
_NEGLIGIBLE = 1e-30


class PlainStep(Struct):
    """w ← w + α g. Like Adam, it leaves the gradient at zero, ready for the next sum."""

    def __init__(self) -> None:
        self.updates = 0

    @compiled
    def ascend(self, weights: Singles, gradient: Singles, alpha: float) -> None:
        self.updates += 1
        for i in range(len(weights)):
            weights[i] += alpha * gradient[i]
            gradient[i] = 0.0


@rule
def _flushed(x: Lanes) -> Lanes:
    """A number that keeps decaying would end subnormal, where arithmetic is many times slower."""
    return where_above(_NEGLIGIBLE, x, where_above(x, -_NEGLIGIBLE, 0.0, x), x)


class Adam(Struct):
    """Each weight's step is its gradient's recent mean over its recent size. Kingma & Ba 2015."""

    def __init__(self, size: int) -> None:
        self.mean, self.square = lanes.zeros(size), lanes.zeros(size)
        self.updates = 0

    @compiled
    def ascend(self, weights: Singles, gradient: Singles, alpha: float) -> None:
        mean, square, n = self.mean, self.square, len(weights)
        if len(gradient) != n or len(mean) != n or len(square) != n:
            raise IndexError
        self.updates += 1
        t = float(self.updates)
        size = alpha * math.sqrt(1 - math.pow(_BETA2, t)) / (1 - math.pow(_BETA1, t))
        for i in range(0, n, LANES):
            left = n - i
            g = load(gradient, i, left)
            m = _flushed(multiply_add(_BETA1, load(mean, i, left), (1 - _BETA1) * g))
            v = _flushed(multiply_add(_BETA2, load(square, i, left), (1 - _BETA2) * g * g))
            step = m / (square_root(v) + _EPSILON)
            store(weights, i, left, multiply_add(size, step, load(weights, i, left)))
            store(mean, i, left, m)
            store(square, i, left, v)
            store(gradient, i, left, 0.0)


MAX_WEIGHTS = 10_000_000


class Network(Struct):
    """Layers of `sizes`, from inputs to outputs, with ReLU or tanh between them.

    `weights` holds each layer's (inputs, outputs) matrix and then its biases. The last layer is
    narrow, so its matrix is (outputs, inputs), and it starts at zero. With no hidden layer there
    is one (inputs, outputs) matrix and no bias: it is plain w·x.

    It takes up to `rows` inputs at once, and keeps each layer's signals and slopes for them.
    """

    _unsaved = ("sizes", "starts", "tanh", "biased", "rows", "stride")

    def __init__(
        self, sizes: Sequence[int], rng: np.random.Generator, tanh: bool = False, rows: int = 1
    ) -> None:
        self.tanh, self.biased, shapes = tanh, len(sizes) > 2, list(itertools.pairwise(sizes))
        starts = [0, *itertools.accumulate((m + self.biased) * n for m, n in shapes)]
        if starts[-1] > MAX_WEIGHTS:
            raise RlsuiteError(
                f"the network would have {starts[-1]:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}; make hidden or the features smaller"
            )
        self.sizes, self.starts = np.array(sizes), np.array(starts)
        self.weights = lanes.zeros(starts[-1])
        for start, (m, n) in zip(starts, shapes[:-1], strict=False):
            spread = math.sqrt((2 - tanh) / m)
            self.weights[start : start + m * n] = spread * rng.standard_normal(m * n)

        self.rows, self.stride = rows, max(sizes[1:])
        room = len(shapes) * rows * self.stride
        self.scratch_signals, self.scratch_slopes = lanes.zeros(room), lanes.zeros(room)
        largest = max((m * n for m, n in shapes[1:-1]), default=0)
        self.scratch_transposed = lanes.zeros(largest)
        self.scratch_zeros, self.scratch_one = lanes.zeros(self.stride), np.ones(1, "f")

    def twin(self) -> "Network":
        """A copy. `deepcopy` would leave its arrays unaligned, and so slower."""
        twin = Network(self.sizes.tolist(), np.random.default_rng(0), self.tanh, self.rows)
        twin.weights[:] = self.weights
        return twin

    def new_gradient(self) -> Singles:
        return lanes.zeros(len(self.weights))

    @rule
    def place(self, layer: int, row: int) -> int:
        return (layer * self.rows + row) * self.stride

    @rule
    def outputs(self, row: int) -> Singles:
        """What the last `forward` gave for one of its rows."""
        at = self.place(len(self.sizes) - 2, row)
        return self.scratch_signals[at : at + self.sizes[-1]]

    @rule
    def slopes(self, row: int) -> Singles:
        """Where to write, for `backward`, the objective's slope in each of those outputs."""
        at = self.place(len(self.sizes) - 2, row)
        return self.scratch_slopes[at : at + self.sizes[-1]]

    @rule
    def output(self, phi: Vectors, row: int) -> Singles:
        self.forward(phi, row, 1)
        return self.outputs(0)

    @compiled
    def forward(self, phi: Vectors, first: int, count: int) -> None:
        """Work out the outputs for `count` rows of `phi`, from the `first`."""
        w, signals, stride = self.weights, self.scratch_signals, self.stride
        if count > self.rows or len(w) != self.starts[-1]:
            raise IndexError
        last = len(self.sizes) - 2
        for layer in range(last + 1):
            m, n, at = self.sizes[layer], self.sizes[layer + 1], self.starts[layer]
            x = signals, self.place(layer - 1, 0), stride
            y = signals, self.place(layer, 0), stride
            bias = (w, at + m * n, 0) if self.biased else (self.scratch_zeros, 0, 0)
            if layer == 0 and count > 1 and phi.is_dense(m):
                x = phi.in_single_precision(first, count), 0, m
                multiply(y, bias, x, 1, (w, at, n), (count, m, n))
            elif layer == 0:
                matrices.multiply_sparse(y, bias, phi, first, (w, at, n), (count, m, n))
            elif layer < last:
                multiply(y, bias, x, 1, (w, at, n), (count, m, n))
            else:
                matrices.multiply_transposed(y, w[at + m * n :], x, (w, at, m), (count, m, n))
            if layer < last:
                activate(y, count, n, self.tanh)

    @compiled
    def backward(self, phi: Vectors, count: int, gradient: Singles) -> None:
        """Back-propagation: add to `gradient`, from the `slopes` of `phi`'s first rows."""
        w, signals, slopes = self.weights, self.scratch_signals, self.scratch_slopes
        if count > self.rows or not len(gradient) == len(w) == self.starts[-1]:
            raise IndexError
        last, stride = len(self.sizes) - 2, self.stride
        for layer in range(last, -1, -1):
            m, n, at = self.sizes[layer], self.sizes[layer + 1], self.starts[layer]
            here, below = self.place(layer, 0), self.place(layer - 1, 0)
            d, x = (slopes, here, stride), (signals, below, stride)
            if self.biased:
                bias = gradient, at + m * n, 0
                multiply(bias, bias, (self.scratch_one, 0, 0), 0, d, (1, count, n))
            if layer == 0:
                matrix = gradient, at, n
                if phi.is_dense(m):
                    inputs = phi.in_single_precision(0, count), 0, 1
                    multiply(matrix, matrix, inputs, m, d, (m, count, n))
                else:
                    matrices.add_sparse(matrix, phi, d, (m, count, n))
                return
            if layer == last:
                matrix, back = (gradient, at, m), (w, at, m)
                multiply(matrix, matrix, (slopes, here, 1), stride, x, (n, count, m))
            else:
                matrix, back = (gradient, at, n), (self.scratch_transposed, 0, m)
                multiply(matrix, matrix, (signals, below, 1), stride, d, (m, count, n))
                matrices.transpose(self.scratch_transposed, (w, at, n), m)
            d_below = slopes, below, stride
            multiply(d_below, (self.scratch_zeros, 0, 0), d, 1, back, (count, n, m))
            pass_back(d_below, x, count, m, self.tanh)

    @compiled
    def imitate(self, other: "Network") -> None:
        copy(other.weights, self.weights)

    def export(self, g: Graph, x: str, features: Features) -> str:
        """Add to a graph its outputs for φ(x)."""
        signal, last = x, len(self.sizes) - 2
        for layer, (m, n) in enumerate(itertools.pairwise(self.sizes.tolist())):
            block = self.weights[self.starts[layer] : self.starts[layer + 1]]
            matrix = block[: m * n].reshape((m, n), order="F" if 0 < layer == last else "C")
            if layer:
                signal = g("outputs", "MatMul", signal, g.constant("weights", matrix))
            else:
                signal = features.export_product(g, x, matrix)
            if self.biased:
                signal = g("outputs", "Add", signal, g.constant("biases", block[m * n :]))
            if layer < last:
                activation = ("Tanh", signal) if self.tanh else ("Max", signal, 0.0)
                signal = g("hidden", *activation)
        return signal


class NetworkRegressor(Struct):
    """A network that goes on, at each fit, from where the last one left it."""

    _BATCH, _UPDATES, _ALPHA = 128, 50, 2e-3

    def __init__(self, sizes: Sequence[int], rng: np.random.Generator) -> None:
        self.network, self.rng = Network(sizes, rng, rows=self._BATCH), rng
        self.adam = Adam(len(self.network.weights))
        self.scratch_batch = Vectors(self._BATCH, sizes[0], dense=True)

    def fitter(self, points: Floats) -> Callable[[Floats], None]:
        network, gradient = self.network, self.network.new_gradient()

        def fit(targets: Floats) -> None:
            for update in range(self._UPDATES):
                rows = self.rng.integers(len(points), size=self._BATCH)
                errors = targets[rows] - self.predict(points[rows])
                self._last_layer(network.scratch_slopes)[:] = errors / self._BATCH
                network.backward(self.scratch_batch, self._BATCH, gradient)
                # A step that falls to nothing leaves no jitter in the fit.
                alpha = self._ALPHA * (1 - update / self._UPDATES)
                self.adam.ascend(network.weights, gradient, alpha)

        return fit

    def predict(self, points: Floats) -> Floats:
        outputs = self._last_layer(self.network.scratch_signals)
        found = np.empty((len(points), outputs.shape[1]))
        for first in range(0, len(points), self._BATCH):
            count = min(self._BATCH, len(points) - first)
            self.scratch_batch.values[:count] = points[first : first + count]
            self.network.forward(self.scratch_batch, 0, count)
            found[first : first + count] = outputs[:count]
        return found

    def _last_layer(self, scratch: Singles) -> Singles:
        network = self.network
        return scratch.reshape(-1, network.stride)[-self._BATCH :, : network.sizes[-1]]
