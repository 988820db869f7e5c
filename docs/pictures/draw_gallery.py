"""Runs the experiments that docs/gallery.md shows, and copies their plots here."""

import re
import sys
import tempfile
from pathlib import Path

from PIL import Image

from rlsuite.experiments.api import conduct
from rlsuite.experiments.design import Design
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.workers import hired

HERE = Path(__file__).parent

page = (HERE.parent / "gallery.md").read_text(encoding="utf-8")
for name in sys.argv[1:] or re.findall(r"pictures/gallery/([\w-]+)\.png", page):
    design = Design.read(HERE.parents[1] / "configs" / f"{name}.toml")
    with tempfile.TemporaryDirectory() as out, hired(1, None) as pool:
        print(conduct(Plan(design), pool, Path(out)))
        (plot,) = Path(out, "plots").glob("*.png")
        with Image.open(plot) as picture:
            small = picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        small.save(HERE / "gallery" / f"{name}.png", optimize=True)
