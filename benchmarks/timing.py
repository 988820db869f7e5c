"""Times rivals in turn, so that a busy moment slows them alike."""

import statistics
import time

REPEATS = 11


def race(*jobs, repeats=REPEATS, clock=time.perf_counter):
    """Each job's times and last result, after one run that is not timed because it may compile."""
    results = [job() for job in jobs]
    times = [[] for _ in jobs]
    for _ in range(repeats):
        for i, job in enumerate(jobs):
            started = clock()
            results[i] = job()
            times[i].append(clock() - started)
    return times, results


def spread(values, digits=3):
    """The median, with the least and the greatest."""
    middle, low, high = (f(values) for f in (statistics.median, min, max))
    return f"{middle:.{digits}g} ({low:.{digits}g}–{high:.{digits}g})"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def rates(work, ours, theirs, note="", steps=(1, 1)):
    """A row of millions of steps a second, and their ratio round by round."""
    ours, theirs = (
        [n / t / 1e6 for t in times] for n, times in zip(steps, (ours, theirs), strict=True)
    )
    row(
        work,
        spread(ours),
        spread(theirs),
        spread([a / b for a, b in zip(ours, theirs, strict=True)]),
        note,
    )
