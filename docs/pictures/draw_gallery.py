"""Runs the experiments that the gallery shows, and copies their plots here."""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from rlsuite.experiments.api import run_experiment
from rlsuite.experiments.design import Design
from rlsuite.experiments.plan import Plan

HERE = Path(__file__).parent

page = (HERE.parent / "development" / "gallery.md").read_text(encoding="utf-8")
for name in sys.argv[1:] or re.findall(r"pictures/gallery/([\w-]+)\.png", page):
    design = Design.read(HERE.parents[1] / "configs" / f"{name}.toml")
    with tempfile.TemporaryDirectory() as out:
        print(run_experiment(Plan(design), out))
        plots = Path(out, "plots")  # its last heat map, or else its plots side by side
        files = sorted(plots.glob("*-*.png"))[-1:] or sorted(plots.glob("*.png"))
        files = [file for file in files if not file.stem.endswith("_curves")]  # a sweep's
        picture = np.hstack([Image.open(file).convert("RGB") for file in files])
        small = Image.fromarray(picture).quantize(128, Image.Quantize.MAXCOVERAGE)
        small.save(HERE / "gallery" / f"{name}.png", optimize=True)
