"""A log that is reordered, renamed, padded, duplicated and dated is read rightly, or refused."""

import csv
import datetime
import itertools
from typing import NamedTuple

import numpy as np
import pytest

from rlsuite import Dataset, RlsuiteError

START = datetime.datetime(2024, 12, 20, 6)
# How a time is written, and the answer that it may need.
CLOCKS = {
    "count": (lambda t: t, None),
    "iso": (lambda t: f"{START + datetime.timedelta(hours=7 * t):%Y-%m-%dT%H:%M}", None),
    "day": (lambda t: f"{START + datetime.timedelta(days=t):%d/%m/%Y}", "day-first"),
    "month": (lambda t: "{0.month}/{0.day}/{0:%y}".format(day(t)), "month-first"),
    "unclear": (lambda t: f"{t % 12 + 1:02}.{t // 12 % 12 + 1:02}.{2020 + t // 144}", "day-first"),
    "words": (lambda t: f"{day(t):%b %d, %Y}", None),
    "clock": (lambda t: f"{START + datetime.timedelta(minutes=2 * t):%I:%M %p}".lstrip("0"), None),
    "label": (lambda t: f"week {t}", None),
}
# Each role's usual heading, another that is known, and one of the author's own.
HEADINGS = {
    "episode": ["episode", "Trajectory ID", "customer"],
    "step": ["step", "Timestamp", "visit"],
    "state": ["state", "obs", "level"],
    "action": ["action", "A", "choice"],
    "reward": ["reward", "r", "profit"],
    "next_state": ["next_state", "s'", "afterwards"],
    "terminated": ["terminated", "done", "over"],
    "truncated": ["truncated", "timeout", "timeout"],
}


def day(t):
    return START + datetime.timedelta(days=t)


class Step(NamedTuple):
    state: str
    action: str
    reward: int
    next_state: str
    terminated: int
    truncated: int


def random_episodes(rng):
    n_states, limit, n_starts = rng.integers(2, 7), rng.integers(3, 9), rng.integers(1, 3)
    pay = rng.integers(-3, 4, (n_states, 2)) * (rng.random((n_states, 2)) < rng.random())
    name = (lambda s: f"room {s}") if rng.random() < 0.5 else str
    for _ in range(rng.integers(8, 20)):
        s, steps = rng.integers(n_starts), []
        while not (steps and (steps[-1].terminated or steps[-1].truncated)):
            a, ends = rng.integers(2), int(rng.random() < 0.25)
            after = n_states if ends else rng.integers(n_states)
            is_cut = int(len(steps) + 1 == limit and not ends)
            steps.append(Step(name(s), name(a), int(pay[s, a]), name(after), ends, is_cut))
            s = after
        yield steps


def padded(steps, how, following):
    last, zero = steps[-1], steps[0]
    if how == "dummy":
        return [*steps, Step(last.next_state, zero.action, 0, following[0].state, 0, 0)]
    filler = {
        "absorbing": Step(last.next_state, last.action, 0, last.next_state, *last[4:]),
        "zeros": Step("0", "0", 0, "0", 0, 0),
        "repeat": last,
        "blank": Step(*[""] * 6),
    }.get(how)
    return steps + [filler] * (10 - len(steps)) * bool(filler)


def disguised(episodes, rng):
    """The rows of a file, and the arguments that settle everything about it."""

    def pick(options):
        return list(options)[rng.integers(len(options))]

    roles = [role for role in HEADINGS if role not in ("episode", "step", "next_state")]
    roles += [role for role in ("episode", "step", "next_state") if rng.random() < 0.7]
    clock, dates = CLOCKS[pick(CLOCKS)]
    is_timed, has_ids = "step" in roles, "episode" in roles
    restarts = has_ids and rng.random() < 0.5
    fillers = ["absorbing", "zeros", "repeat", "blank"] * has_ids
    how = pick(["none", "none", "dummy", *fillers])
    rows = []
    for i, steps in enumerate(episodes):
        for t, step in enumerate(padded(steps, how, episodes[(i + 1) % len(episodes)])):
            time = clock(t if restarts else len(rows))
            rows.append({"episode": f"e{i}", "step": time, "t": t} | step._asdict())
    orders = ["as is", *["reversed", "shuffled"] * is_timed, *["by time"] * has_ids]
    order = pick(orders + ["reversed"] * ("next_state" in roles and how == "none"))
    if is_timed:
        for _ in range(rng.integers(3)):
            at = rng.integers(len(rows))
            rows.insert(pick([at, len(rows)]), rows[at])
    if order == "by time":
        rows.sort(key=lambda row: row["t"])
    rows = rows[::-1] if order == "reversed" else rows
    rows = [*rng.permutation(rows)] if order == "shuffled" else rows
    columns = {role: HEADINGS[role][rng.choice(3, p=[0.6, 0.3, 0.1])] for role in roles}
    roles = rng.permutation(roles)
    table = [[columns[role] for role in roles], *([row[role] for role in roles] for row in rows)]
    autoreset = "next-step" if how == "dummy" else "disabled"
    return table, {"columns": columns, "dates": dates, "autoreset": autoreset}


def episodes_of(data):
    """Where an episode ends for good, its last observation does not matter."""
    seen, taken, parts = *data.terms, data.parts
    steps = [
        (seen.text(s), taken.text(a), r, "" if ends else seen.text(after))
        for s, a, r, after, ends in zip(
            parts["obs"],
            parts["action"],
            data.reward,
            parts["next_obs"],
            data.terminated,
            strict=True,
        )
    ]
    cuts = [*np.flatnonzero(data.beginnings), len(steps)]
    return sorted(steps[a:b] for a, b in itertools.pairwise(cuts))


def expected(episodes, has_next):
    kept = [[step for step in steps if has_next or not step.truncated] for steps in episodes]
    return sorted(
        [(*step[:3], "" if step.terminated else step.next_state) for step in steps]
        for steps in kept
    )


def outcome(seed, path):
    rng = np.random.default_rng(seed)
    episodes = list(random_episodes(rng))
    table, answers = disguised(episodes, rng)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(table)
    truth = expected(episodes, "next_state" in answers["columns"])
    assert episodes_of(Dataset.read(path, **answers)) == truth, seed
    try:
        found = Dataset.read(path)
    except RlsuiteError as error:
        assert " --" in str(error), seed
        return "asked"
    assert episodes_of(found) == truth, seed
    return "read"


@pytest.mark.filterwarnings("ignore:.* not read")
def test_a_disguised_log_gives_the_clean_steps_or_a_question_whose_answer_does(tmp_path):
    seeds = [*range(250), 50730, 51328, 52220]  # the last have an unknown id, padding and repeats
    outcomes = [outcome(seed, tmp_path / "log.csv") for seed in seeds]
    assert outcomes.count("read") > 100
