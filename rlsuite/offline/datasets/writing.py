"""Writes recorded steps as a dataset."""

import csv
import io
from collections.abc import Sequence

import gymnasium as gym

from rlsuite.agents.encoding.coordinates import Coordinates
from rlsuite.errors import RlsuiteError
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES
from rlsuite.offline.recording import Transition

_LONGEST_NUMBER = len("-1.2345678901234567e-100,")


class DatasetWriter:
    def __init__(self, env: gym.Env, steps: int) -> None:
        """Refuses, before any step is taken, what could not be written and read back."""
        self._seen = Coordinates(env.observation_space)
        self._taken = Coordinates(env.action_space, "action")
        self._n_actions = int(getattr(env.action_space, "n", 0)) if self._taken.size == 1 else 0
        numbers = 2 * self._seen.size + self._taken.size + 1
        most = MAX_MEGABYTES * 10**6 // (numbers * _LONGEST_NUMBER + 2 * self._n_actions + 8)
        if steps > most:
            raise RlsuiteError(
                f"{steps:,} steps could make a file over {MAX_MEGABYTES} MB, too large to read "
                f"back; collect at most {most:,}"
            )

    def content(self, steps: Sequence[Transition], separator: str) -> bytes:
        seen, taken, masked = self._seen, self._taken, steps[0].next_mask is not None
        text = io.StringIO()
        table = csv.writer(text, delimiter=separator, lineterminator="\n")
        before, after = _names("obs", seen.size), _names("next_obs", seen.size)
        masks = [f"next_mask_{a}" for a in range(self._n_actions * masked)]
        flags = "terminated", "truncated"
        table.writerow(
            [*before, *_names("action", taken.size), "reward", *after, *flags, *masks, "format"]
        )
        for step in steps:
            mask = [1] * len(masks) if step.next_mask is None else step.next_mask[: len(masks)]
            numbers = [
                *seen.of(step.obs),
                *taken.of(step.action),
                step.reward,
                *seen.of(step.next_obs),
            ]
            numbers += [step.terminated, step.truncated, *mask, FORMAT]
            table.writerow(repr(float(number)).removesuffix(".0") for number in numbers)
        return text.getvalue().encode()


def _names(stem: str, size: int) -> list[str]:
    return [stem] if size == 1 else [f"{stem}_{i}" for i in range(size)]
