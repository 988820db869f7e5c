"""A plug-in whose results can be worked by hand, and whose runs go wrong on request."""

import os
import signal
from pathlib import Path

import numpy as np


class Scripted:
    def __init__(self, observations, actions, *, seed, action=0, slip=0.0, trouble="", at=1):
        self.seed, self.action, self.slip = seed, action, slip
        self.trouble = Path(trouble) if trouble else None
        self.at, self.rng = at, np.random.default_rng(seed)

    def predict(self, obs, mask=None):
        return self.action

    def act(self, obs, mask=None):
        if self.trouble:
            self._begin(self.trouble)
            self.trouble = None
        return 1 if self.rng.random() < self.slip else self.action

    def observe(self, *step, next_mask=None):
        pass

    def _begin(self, folder):
        """Sign the folder's log. The run with seed `at` then obeys, once, an order left there."""
        with (folder / "log").open("a") as log:
            print(self.seed, file=log)
        if self.seed == self.at and (folder / "order").exists():
            order = (folder / "order").read_text()
            (folder / "order").unlink()
            if order == "raise":
                raise ArithmeticError("<as ordered>")
            os.kill(os.getpid(), getattr(signal, order))
