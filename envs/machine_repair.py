"""A machine wears as it runs, and earns less. When should it be serviced or replaced?"""

EARNINGS = {"new": 100, "good": 90, "worn": 60, "failing": 20, "broken": 0}
WORSE = {"new": "good", "good": "worn", "worn": "failing", "failing": "broken"}

gamma = 0.9
start = "new"
max_episode_steps = 100


def actions(condition):
    return ["replace"] if condition == "broken" else ["run", "service", "replace"]


def step(condition, action, rng):
    if action == "replace":
        return "new", -250, False
    if action == "service":
        return ("good" if rng.random() < 0.8 else condition), -40, False
    luck = rng.random()
    after = "broken" if luck < 0.02 else WORSE[condition] if luck < 0.3 else condition
    return after, EARNINGS[condition], False
