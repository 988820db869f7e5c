"""The model of a function as a .npz file, which is how a run keeps it without the code."""

import collections
import enum
import io
import json
import zipfile
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlsuite.envs.files import check_limit
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import RlsuiteError
from rlsuite.models import labels, validation
from rlsuite.models.mdp import MDP
from rlsuite.models.packed import Form, Packed

FORMAT = 3
_KINDS = {"next_state": "i", "probability": "f", "reward": "f", "terminated": "b"}
_PLAIN: dict[str, Any] = {kind.__name__: kind for kind in (bool, int, float, str, tuple)}


class KeptModel(NamedTuple):
    """Its content is made only when something is to be saved."""

    name: str
    mdp: MDP
    time_limit: int | None
    parameters: Mapping[str, object]  # the settings that its functions were given

    def world(self) -> type[TableWorld]:
        """It takes its parameters again, since a run's config repeats them, but no others."""
        built = {key: _as_text(value) for key, value in self.parameters.items()}

        class Kept(world_of(self.mdp, self.time_limit)):  # type: ignore[misc]
            @classmethod
            def make(cls, name: str, mode: str | None, settings: Mapping[str, object]) -> MDPEnv:
                for key in built.keys() & settings.keys():
                    if built[key] != _as_text(settings[key]):
                        raise RlsuiteError(
                            f"{name} is a table that was built with {key} = {built[key]:.60}; "
                            "for another value, give the .py file as --env"
                        )
                others = {k: v for k, v in settings.items() if k not in built or k == "gamma"}
                return super().make(name, mode, others)

        return Kept

    @property
    def content(self) -> bytes:
        mdp, file = self.mdp, io.BytesIO()
        # An experiment knows its worlds by their bytes, so the format is the oldest that will do.
        about: dict = {"format": 2, "gamma": mdp.gamma, "max_episode_steps": self.time_limit}
        about |= {"actions": mdp.actions, "action_names": mdp.action_names}
        about |= {"cut_mass": mdp.cut_mass, "state_parts": mdp.state_parts}
        arrays = {name: vars(mdp)[name] for name in ("offsets", *_KINDS, "start")}
        if mdp.metrics or self.parameters:
            about |= {"format": FORMAT, "metrics": [*mdp.metrics], "parameters": self.parameters}
            arrays |= {f"metric_{k}": amounts for k, amounts in enumerate(mdp.metrics.values())}
        if isinstance(states := mdp.states, Packed):
            about["form"] = _described(states.form)
            arrays |= {f"state_{k}": column for k, column in enumerate(states.columns)}
        else:
            about |= {"states": states, "state_names": mdp.state_names}
        arrays["about"] = np.frombuffer(json.dumps(about, default=labels.name_of).encode(), "u1")
        # NumPy's own level of compression takes several times as long.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        return file.getvalue()


def _as_text(value: object) -> str:
    return json.dumps(value, default=labels.name_of)


def model_in(name: str, arrays: dict[str, Any]) -> KeptModel:
    """A value that JSON cannot hold comes back as its name."""
    try:
        about = json.loads(arrays["about"].tobytes())
        if about["format"] > FORMAT:
            raise RlsuiteError("a newer rlsuite wrote it; upgrade to read it")
        if "form" in about:
            form = _form(*about["form"])
            states = Packed(form, [arrays[f"state_{k}"] for k in range(len(form.leaves))])
            names = labels.names_of(states)
        else:
            states, names = as_tuples(about["states"]), [*map(str, about["state_names"])]
        actions = as_tuples(about["actions"])
        if about["format"] == 1:  # which lists each outcome's state and action, in order
            rows = arrays["state"] * len(actions) + arrays["action"]
            every = np.arange(len(states) * len(actions) + 1)
            arrays["offsets"] = rows.searchsorted(every).astype(np.int32)
        mdp = MDP(
            len(states),
            len(actions),
            **{name: arrays[name] for name in ("offsets", *_KINDS)},
            start=validation.check_start(arrays["start"], len(states)),
            gamma=about["gamma"],
            state_names=names,
            action_names=[*map(str, about["action_names"])],
            own_values=(states, actions),
            cut_mass=float(about["cut_mass"]),
            state_parts=tuple(map(str, about.get("state_parts", ()))),
        )
        if not _is_sound(mdp):
            raise ValueError
        metrics = {key: arrays[f"metric_{k}"] for k, key in enumerate(about.get("metrics", ()))}
        limit, parameters = check_limit(about["max_episode_steps"]), {**about.get("parameters", {})}
        return KeptModel(name, mdp.with_metrics(metrics), limit, parameters)
    except RlsuiteError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError):
        raise RlsuiteError("its table is damaged; train again from the .py file") from None


def _is_sound(mdp: MDP) -> bool:
    """Compiled code trusts a model. `from_outcomes` would check it too, but on a copy."""
    offsets, count = mdp.offsets, (mdp.offsets[-1],)
    columns = mdp.states.columns if isinstance(mdp.states, Packed) else [mdp.state_names or ()]
    return bool(
        all((vars(mdp)[k].dtype.kind, vars(mdp)[k].shape) == (x, count) for k, x in _KINDS.items())
        and {*map(len, columns)} == {mdp.n_states}
        and len(mdp.action_names or ()) == mdp.n_actions
        and (offsets.dtype.kind, offsets[0], np.diff(offsets).min() >= 0) == ("i", 0, True)
        and mdp.legal.any(axis=1).all()
        and 0 <= mdp.next_state.min() <= mdp.next_state.max() < mdp.n_states
        and np.isfinite([mdp.reward.min(), mdp.reward.max()]).all()
        and mdp.probability.min() > 0
        and np.allclose(np.add.reduceat(mdp.probability, offsets[:-1][mdp.legal.ravel()]), 1)
    )


def as_tuples(value: Any) -> Any:
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def _described(form: Form) -> list[object]:
    """For JSON: the name of its class, its parts, its symbols, and its fields or members."""
    symbols = [x if isinstance(x, int | float | str) else None for x in form.symbols]
    names = [x.name for x in form.symbols if isinstance(x, enum.Enum)]
    fields = getattr(form.kind, "_fields", names)
    return [form.kind.__name__, [*map(_described, form.parts)], symbols, fields]


def _form(name: str, parts: list[Any], symbols: list[Any], names: list[str]) -> Form:
    """A named tuple or an enum comes back as a new class with the same names."""
    make: Any = partial(collections.namedtuple, rename=True) if parts else enum.Enum
    if not names:
        kind = _PLAIN[name]
    elif parts or None in symbols:
        kind = make(name, names)
    else:  # whose members equal numbers or text
        kind = make(name, [*zip(names, symbols, strict=True)], type=type(symbols[0]))
    own = kind if names and not parts else symbols
    return Form(kind, tuple(_form(*part) for part in parts), tuple(own))
