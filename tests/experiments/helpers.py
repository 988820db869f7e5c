import csv
import shutil
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

# One step an episode: action 0 pays 1, action 1 pays 0, and action 2 tosses a coin for 0 or 1.
CHOICE = """state,action,next_state,probability,reward,terminated
0,0,1,1,1,true
0,1,1,1,0,true
0,2,1,0.5,1,true
0,2,1,0.5,0,true
"""


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def put_samples_in(folder):
    shutil.copy(HERE / "scripted.py", folder)
    (folder / "choice.csv").write_text(CHOICE)
