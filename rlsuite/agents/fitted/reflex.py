import contextlib
from collections.abc import Sequence
from typing import Literal

import numpy as np

from rlsuite.agents.approximate import ApproximateAgent, ApproximateSettings
from rlsuite.agents.settings import LevelCount
from rlsuite.approx.svm import KERNELS, separate
from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError

MAX_EXAMPLES = 5000
_NEVER = -1e30
_ZOOMS = (1.0, 4.0, 16.0, 64.0)  # what the features are multiplied by, to narrow the kernel
_SOLVED = 1e-4


class Reflex(ApproximateAgent):
    """A reflex agent, which `rlsuite distill` makes: it copies examples, and ignores rewards.

    π(s) = argmaxₐ Σᵢ αₐᵢ yₐᵢ K(φ(s), φ(sᵢ)) + bₐ

    Each action has a hard-margin support vector machine, against all the others.
    Boser, Guyon & Vapnik 1992.
    """

    growing = ("support", "coefficients")
    adapts_features = False
    learns_from_datasets = False
    _why_no_graph = "its support vectors are observations that it was trained on"

    class Settings(ApproximateSettings):
        kernel: Literal["gaussian", "linear", "polynomial"] = "gaussian"
        """the kernel K; gaussian separates any distinct points, and polynomial is cubic"""
        levels: LevelCount = 3

    def setup(self) -> None:
        super().setup()
        self.support = np.zeros((0, self.features.n))
        self.coefficients, self.bias = np.zeros((0, self.n_actions)), np.zeros(self.n_actions)
        self.duality_gap, self.zoom = 0.0, 1.0

    def imitate(self, observations: Sequence[object], actions: Sequence[object]) -> None:
        """Forget what was learned, and learn to take each action on seeing its observation."""
        if not 0 < len(observations) == len(actions) <= MAX_EXAMPLES:
            raise RlsuiteError(f"give from 1 to {MAX_EXAMPLES:,} observations, and an action each")
        points = np.array([self.encoder.coordinates.of(obs) for obs in observations])
        labels = [self.action_encoder.index(action) for action in actions]
        self.features.fit(points)
        self.encoder.refresh(self.here)
        examples = np.unique(np.column_stack([self.features.transform(points), labels]), axis=0)
        phi, taken = examples[:, :-1], examples[:, -1].astype(int)
        if len(np.unique(phi, axis=0)) < len(phi):
            raise RlsuiteError(
                "no margin separates the actions, since observations with the same features "
                "have different ones; choose finer features"
            )
        # A narrow enough gaussian separates any points, but a wide one generalises better.
        *wide, narrowest = _ZOOMS if self.settings.kernel == "gaussian" else _ZOOMS[:1]
        for zoom in wide:
            with contextlib.suppress(RlsuiteError):
                self._separate(phi, taken, zoom)
                if self.duality_gap < _SOLVED:
                    return
        self._separate(phi, taken, narrowest)

    def _separate(self, phi: Floats, taken: Ints, zoom: float) -> None:
        gram, used = KERNELS[self.settings.kernel](zoom * phi, zoom * phi), np.unique(taken)
        coefficients, bias = np.zeros((len(phi), self.n_actions)), np.full(self.n_actions, _NEVER)
        gaps, bias[used] = [0.0], 0.0
        # Of two actions, one machine tells both.
        for a in used if len(used) > 2 else used[1:]:
            try:
                coefficients[:, a], bias[a], gap = separate(gram, taken == a)
            except RlsuiteError:
                fix = "fewer --samples" if zoom > 1 else "kernel=gaussian"
                action = self.action_encoder.element(int(a))
                raise RlsuiteError(
                    f"no margin separates action {action} from the others "
                    f"with the {self.settings.kernel} kernel; use {fix}, or finer features"
                ) from None
            gaps.append(gap)
        kept = coefficients.any(axis=1)
        self.support, self.coefficients = zoom * phi[kept], coefficients[kept]
        self.bias, self.duality_gap, self.zoom = bias, max(gaps), zoom

    def _preferences(self, s: int) -> Floats:
        phi = self.zoom * self.dense_phi(s)
        likeness = KERNELS[self.settings.kernel](phi[None], self.support)[0]
        return likeness @ self.coefficients + self.bias

    def choose(self, s: int) -> int:
        return self._best(s, self.legal[s])

    def _probabilities(self, s: int) -> Floats:
        return 1.0 * (np.arange(self.n_actions) == self.choose(s))
