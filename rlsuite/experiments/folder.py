"""An experiment's folder: what was asked for in `experiment.toml`, and a record of each run."""

import hashlib
import itertools
import json
import re
from pathlib import Path

import tomli_w

from rlsuite.errors import RlsuiteError
from rlsuite.experiments.design import FORMAT, DesignEntry, Presentation, name_text
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.task import Participant, Record
from rlsuite.io.files import check_format, check_output, read_toml, replacing, writing

DESIGN = "experiment.toml"
RECORD_FORMAT = 1


def as_data(plan: Plan) -> dict[str, object]:
    """A design that repeats the experiment from its folder, with every grid written out."""
    design = plan.design
    data = dict(design) | {f"{design.unit}s": design.budget, "settings": None, "env_settings": None}
    data["agents"] = [
        _entry(part, name_text(part.name)) | ({"digest": part.digest} if part.digest else {})
        for part in plan.agents
    ]
    data["envs"] = [_entry(part, stored_name(part)) for part in plan.envs]
    return {key: value for key, value in data.items() if value is not None}


def _entry(part: Participant, name: str) -> dict[str, object]:
    return {"name": name, "label": part.label, "settings": part.settings}


def stored_name(env: Participant) -> str:
    return f"worlds/{env.digest}{Path(env.file).suffix.lower()}" if env.file else env.name


def store_worlds(plan: Plan, folder: Path) -> None:
    for env in plan.envs:
        if env.file:
            with replacing(folder / stored_name(env)) as file:
                file.write(env.content)


def identity(data: dict[str, object]) -> dict[str, str]:
    """What decides the results, in a form that compares equal after a trip through TOML."""
    return {
        key: json.dumps(value, sort_keys=True, default=str)
        for key, value in data.items()
        if key not in Presentation.model_fields
    }


def upgraded(stored: dict[str, str], format: int) -> dict[str, str]:
    """An identity that was stored in that format, with today's names for the agents' settings."""
    entries = (DesignEntry.of("agents", entry) for entry in json.loads(stored.get("agents", "[]")))
    agents = [entry.upgraded(format).model_dump(exclude_unset=True) for entry in entries]
    return stored | identity({"agents": agents})


def digest(data: dict[str, object]) -> str:
    return hashlib.sha256(json.dumps(identity(data), sort_keys=True).encode()).hexdigest()[:8]


def slug(text: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", text, flags=re.ASCII).strip("_.-=")[:60] or "_"


def default_path(name: str, data: dict[str, object]) -> Path:
    """The same command gets the same folder, and so continues."""
    return Path("runs", f"{slug(name)}-{digest(data)}")


def refuse_another(path: Path, kind: str, then: dict[str, str], now: dict[str, str]) -> None:
    if changed := sorted(key for key in then.keys() | now.keys() if then.get(key) != now.get(key)):
        raise RlsuiteError(
            f"{path} holds a different {kind} (it differs in {', '.join(changed)}); "
            "use a new folder"
        )


class ExperimentFolder:
    def __init__(self, path: Path, plan: Plan) -> None:
        """Claim `path`, unless it holds anything but this same experiment."""
        self.path, data = path, as_data(plan)
        with writing(path):
            is_begun = (path / DESIGN).is_file()
        if is_begun:
            begun = read_toml(path / DESIGN)
            check_format(path / DESIGN, format := begun.get("format", FORMAT), FORMAT)
            refuse_another(path, "experiment", upgraded(identity(begun), format), identity(data))
            self._keep_measures(plan)
        else:
            check_output(path)
        self.write(DESIGN, tomli_w.dumps(data))
        store_worlds(plan, path)

    def _keep_measures(self, plan: Plan) -> None:
        """Runs that were begun with `eval_return` go on with it. Blackjack's once had no other."""
        for e, a in itertools.product(range(len(plan.envs)), range(len(plan.agents))):
            key = next((task.key for task in plan.tasks(e, a) if self.has(task.key)), None)
            if key and not plan.agents[a].is_planner:
                setup, curves = plan.setups[e], self.record(key)["curves"]
                is_as_planned = setup.rank_by in curves and "eval_return" in setup.measures
                if "eval_return" in curves and not is_as_planned:
                    plan.evaluate_in(e)

    def write(self, name: str, content: str | bytes) -> None:
        with replacing(self.path / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    def has(self, key: str) -> bool:
        return (self.path / "runs" / f"{key}.json").exists()

    def keep(self, key: str, record: Record) -> None:
        self.write(f"runs/{key}.json", json.dumps({"format": RECORD_FORMAT, **record}))

    def record(self, key: str) -> Record:
        path = self.path / "runs" / f"{key}.json"
        try:
            record = json.loads(path.read_bytes())
            check_format(path, record["format"], RECORD_FORMAT)
            sizes = {len(column) for column in record["curves"].values()}
            if len(sizes) != 1 or not record.keys() >= {"seconds", "versions"}:
                raise ValueError
        except RlsuiteError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise RlsuiteError(f"{path} is damaged; delete it, and that run is repeated") from None
        return record
