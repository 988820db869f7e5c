"""What the columns of tables and datasets may be called."""

import re
from collections.abc import Collection

# Other spellings, as `plain_name` leaves them.
_USUAL = {
    "state": "s states from fromstate currentstate source statename",
    "action": "a actions act actionname",
    "next_state": "s' s2 sprime snext nexts next nextstates statenext to tostate newstate "
    "successor destination",
    "probability": "p pr prob proba probabilities chance transitionprobability transitionprob",
    "reward": "r rewards payoff",
    "terminated": "terminal terminates done end ends isterminal isdone",
    "reward_std": "std sd stdev stddev rewardsd rewardstdev rewardstddev",
}
# These could mean something else, so they count only where the column has no usual heading.
_RARER = {
    "state": "idstatefrom statefrom idstate stateid obs observation observations st s1",
    "action": "idaction actionid at",
    "next_state": "idstateto stateto nextstateid sp nextobs nextobservation nextobservations "
    "newobs obs2 st1 stp1",
    "reward": "rew rt",
    "terminated": "finished isfinished ended isterminated terminals dones gameover episodeend "
    "terminations termination",
}
# These have a meaning only in a log.
_OF_LOGS = {
    "truncated": "truncated truncation truncations timeout timeouts istruncated trunc "
    "timelimittruncated islast",
    "propensity": "propensity propensities propensityscore pscore actionprob actionprobs "
    "actionprobability behaviourprob behaviorprob behaviourprobability behaviorprobability",
    "cost": "cost costs",
    "episode": "episode episodeid episodenumber episodeno episodenum episodeindex episodeidx ep "
    "epid trajectory trajectoryid traj trajid trial isfirst episodestart episodestarts",
}
COLUMNS = tuple(_USUAL)
COLUMN_OF = {
    spelling: column
    for column, spellings in _USUAL.items()
    for spelling in [column.replace("_", ""), *spellings.split()]
}
_NOTES = re.compile(r"(?:note|comment|remark|description|explanation)s?\d*")
_ROW_NUMBERS = re.compile(r"id|index|row|unnamed0?|(?:index)?level\d")


def plain_name(heading: str) -> str:
    """ "Next State (name)" is "nextstate"."""
    heading = re.sub(r"(?s)[(\[].*", "", heading[:100].casefold())
    return re.sub(r"[^\w']|_", "", re.sub("[’′]", "'", heading))


def columns_among(names: Collection[str], in_log: bool = False) -> dict[str, str]:
    """The column that each of a header's plain names stands for, if any."""
    found = {name: COLUMN_OF[name] for name in names if name in COLUMN_OF}
    rarer = _RARER | _OF_LOGS if in_log else _RARER
    for column in rarer.keys() - found.values():
        found |= dict.fromkeys([n for n in rarer[column].split() if n in names][:1], column)
    return found


def is_for_people(heading: str, place: int) -> bool:
    """Whether a column holds notes or row numbers, which pandas and R put first and unnamed."""
    name = plain_name(heading)
    return bool(_NOTES.fullmatch(name) or _ROW_NUMBERS.fullmatch(name)) or not (name or place)
