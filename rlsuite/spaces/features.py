"""The `features` setting: its spellings, and the feature map that each one makes."""

import re
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from rlsuite.approx import features
from rlsuite.approx.clustering import METHODS
from rlsuite.approx.radial import RadialBasis
from rlsuite.errors import RlsuiteError
from rlsuite.spaces.coordinates import Coordinates

SIZE = r"[1-9]\d{0,5}"
_SPELLING = re.compile(
    rf"auto|one-hot|coordinates|(polynomial|fourier)(:[1-9]\d?)?|tiles(:{SIZE}x{SIZE})?"
    rf"|rbf(:{SIZE}(:({'|'.join(METHODS)}))?)?"
)
_CHOICES = "auto, one-hot, coordinates, polynomial:2, fourier:3, tiles:8x8, rbf:100 or rbf:100:gmm"
_DEFAULT_SIZES = {"polynomial": "2", "fourier": "3", "tiles": "8x8", "rbf": "100"}


def _check(given: Any) -> Any:
    if callable(given):
        return given
    if isinstance(given, str):
        if not _SPELLING.fullmatch(text := "".join(given.lower().split())):
            raise ValueError(f"write it like one of {_CHOICES}")
        return text
    try:
        table = np.array(given, np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.ndim != 2 or not table.size or not np.isfinite(table).all():
        raise ValueError("it must be a name, a function, or an (S, d) table of finite numbers")
    return table


FeatureSetting = Annotated[
    Any,
    PlainValidator(_check),
    Field(description=f"{_CHOICES}; in Python also an (S, d) table or a function of obs"),
]


def make_features(
    given: Any, fallback: str, seen: Coordinates, trust_bounds: bool, rng: np.random.Generator
) -> features.Features:
    """`fallback` is what "auto" means for a space too large for one-hot features."""
    if callable(given):
        example = np.clip(0.0, seen.low, seen.high)
        return features.FromFunction(lambda x: given(seen.element(x)), example)
    if isinstance(given, np.ndarray):
        if seen.count != len(given):
            raise RlsuiteError(
                f"the features table has {len(given)} rows, but needs one for each element of "
                f"{seen.space}; pass a function instead"
            )
        return features.Listed(seen.low, seen.high, given)
    if given == "auto":
        given = "one-hot" if seen.count <= features.MAX_FEATURES else fallback
    name, *details = str(given).split(":")
    size = details[0] if details else _DEFAULT_SIZES.get(name, "1")
    scaler = seen.scaler(trust_bounds)
    match name:
        case "one-hot" if seen.whole:
            return features.OneHot(seen.low, seen.high)
        case "one-hot":
            raise RlsuiteError(f"one-hot features need a finite space, not {seen.space}; try tiles")
        case "fourier":
            return features.Fourier(scaler, int(size))
        case "tiles":
            return features.Tiles(scaler, *map(int, size.split("x")))
        case "rbf":
            return RadialBasis(scaler, int(size), details[1] if details[1:] else "kmeans", rng)
    return features.Polynomial(scaler, int(size))
