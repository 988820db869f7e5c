"""`episodes.csv` after a spreadsheet has saved it."""

import re

import pytest

import rlsuite
from rlsuite.runs.history import History
from rlsuite.runs.storage.episode_log import EpisodeLog

LOG = "episode,return,length,regret\n1,-1234.5,1500,\n2,1e-05,1,inf\n3,1.125,7,0.25\n"


def read(tmp_path, text, size=1234.5 + 1e-5 + 1.125):
    (path := tmp_path / "episodes.csv").write_bytes(text if type(text) is bytes else text.encode())
    history = History(None, "gym")
    EpisodeLog(path, ("regret",)).read_into(history, 3, size)
    return history


def german(text):
    return text.replace(",", ";").replace(".", ",")


SAVES = {
    "Excel": "\ufeff" + LOG.replace("\n", ",,\r\n").replace("1e-05", "1.00E-05") + ",,,\r\n",
    "Unicode text": LOG.replace(",", "\t").encode("utf-16"),
    "decimal commas": german(LOG),
    "semicolons": LOG.replace(",", ";"),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', LOG),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', LOG),
    "thousands": german(LOG).replace("1234", "1.234").replace("1500", "1.500"),
    "counts with decimals": LOG.replace(",7,", ",7.000,").replace("\n2,", "\n2.00,"),
    "truths": LOG.replace(",1,inf", ",TRUE,inf"),
    "sorted": "\n".join([LOG.split()[0], "4,0,1,", *LOG.split()[:0:-1]]),
    "reordered": "\n".join(",".join(line.upper().split(",")[::-1]) for line in LOG.split()),
    "cut short by a crash": LOG + '4,"0.\0\0\0',
}


@pytest.mark.parametrize("save", SAVES)
def test_the_log_means_the_same(tmp_path, save):
    history = read(tmp_path, SAVES[save])
    assert history.returns.tolist() == [-1234.5, 1e-5, 1.125]
    assert history.lengths.tolist() == [1500, 1, 7]
    measured = {name: values.tolist() for name, values in history.evaluations.items()}
    assert measured == {"episode": [2, 3], "regret": [float("inf"), 0.25]}


def test_three_decimals_throughout_are_not_thousands(tmp_path):
    text = "episode;return;length;regret\n1;-13.000;1;\n2;-1.125;1;\n3;5.000;1;\n"
    assert read(tmp_path, text, 19.125).returns.tolist() == [-13, -1.125, 5]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1,125", "1.125", "line 4: return is '1.125'; that could be 1125 or 1,125"),
        ("1,125", "01. Jan", "line 4: return is '01. Jan'"),
        ("1,125", "", "line 4: return is empty"),
        (";7;", ";7,5;", "line 4: length is '7,5'"),
        ("\n2;", "\n1;", "episode 2 is missing"),
    ],
)
def test_a_cell_that_was_spoilt_is_named(tmp_path, old, new, cause):
    with pytest.raises(rlsuite.RlsuiteError, match=re.escape(cause)):
        read(tmp_path, german(LOG).replace(old, new))


def test_rounded_returns_and_a_new_column_are_named_and_the_run_goes_on(grid, tmp_path):
    def train(episodes, out=None):
        agent = rlsuite.make_agent("q", grid, seed=0)
        return rlsuite.train(agent, grid, episodes=episodes, seed=0, out=out)

    part, whole = train(5, tmp_path), train(9)
    rows = (f"{i + 1};{part.returns[i]:.0f};{part.lengths[i]};good" for i in range(5))
    (tmp_path / "episodes.csv").write_text(text := "\n".join(["episode;return;length;mine", *rows]))
    with pytest.warns(UserWarning, match="returns were rounded.* kept in episodes-5.csv"):
        resumed = rlsuite.resume(tmp_path, episodes=9)
    assert resumed.returns.tolist() == [*part.returns.round(), *whole.returns[5:]]
    assert (tmp_path / "episodes-5.csv").read_text() == text
