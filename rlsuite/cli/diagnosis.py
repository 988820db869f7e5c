"""A run's diagnosis in words and as data, and the commands that it and `auto` suggest."""

import math

from rlsuite.agents.registry import is_passive
from rlsuite.cli.options import assignments
from rlsuite.runs.config import RunConfig
from rlsuite.runs.diagnosis import Diagnosis
from rlsuite.runs.remedy import remedy
from rlsuite.terminal import command_line, counted


def command_for(config: RunConfig) -> str:
    """The `train` command that asks for `config` or, if that names no agent, the `solve`."""
    words: list[object] = ["train", "--agent", config.agent] if config.agent else ["solve"]
    words += ["--env", config.env]
    for name, value in config.env_settings.items():
        words += ["--env-set", _assignment(name, value)]
    for wrapper in config.as_data().get("wrappers", ()):
        given = ",".join(_assignment(*each) for each in wrapper["settings"].items())
        words += ["--wrapper", wrapper["name"] + f":{given}" * bool(given)]
    for name in config.ignore or ():
        words += ["--ignore", name]
    for name, value in config.settings.items():
        has_flag = name in ("gamma", "memory", "discretize")
        words += [f"--{name}", value] if has_flag else ["--set", _assignment(name, value)]
    of_training = "max_episode_steps", "episodes", "steps", "seed"
    for name in "criterion", *(of_training if config.agent else ()):
        if value := getattr(config, name):
            words += [f"--{name.replace('_', '-')}", value]
    return command_line("rlsuite", *words, *["--masks"] * config.masks)


def _assignment(name: str, value: object) -> str:
    """Text is quoted only if it would be read as something else."""
    is_plain = isinstance(value, str) and value.strip() and "," not in value
    if is_plain and assignments("", [f"key={value}"])["key"] == value:
        return f"{name}={value}"
    return f"{name}={value!r}"


def reported(found: Diagnosis) -> tuple[dict[str, object], list[str]]:
    findings = found.findings
    command = command_for(remedy(found)) if findings else None
    visited, reachable = found.coverage or (None, None)
    data: dict[str, object] = {
        "command": command_for(found.asked),
        "random_value": found.random_value,
        "gap_closed": found.gap_closed,
        "states_visited": visited,
        "states_reachable": reachable,
        "diagnosis": [each._asdict() | {"command": command} for each in findings],
    }
    lines = _of_gap(found)
    if reachable:
        lines.append(f"It visited {visited:,} of {counted(reachable, 'reachable state')}.")
    if findings:
        verdict = "may not have" if found.has_worked is None else "has not"
        lines += ["", f"This run {verdict} worked:", *(f"  {each.message}" for each in findings)]
        lines.append(f"Try: {command}")
    return data, lines


def _of_gap(found: Diagnosis) -> list[str]:
    share, random = found.gap_closed, found.random_value
    if is_passive(found.run.agent):
        return []
    if math.isnan(share):
        unjudged = "There is no optimum or reward threshold to judge this run by."
        return [unjudged] * (found.has_worked is None)
    if found.has_no_gap:
        return ["A random policy is optimal here, so there was nothing to learn."]
    # Rounded down, so that only the optimum reads 100%.
    closed = f"{math.floor(1000 * share + 1e-3) / 10:g}%" if share >= 0 else "none"
    closed = f"at least {closed}" if found.is_bound and 0 < share < 1 else closed
    worse = ", and did worse than random" * (share < 0)
    gap = f"the gap from a random policy, worth {random:.4g}, to the optimum"
    return [f"It closed {closed} of {gap}{worse}."]
