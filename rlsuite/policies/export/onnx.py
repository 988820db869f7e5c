"""A policy as an ONNX model."""

import itertools
import json
from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError, require_extra
from rlsuite.policies.export.exportable import Exportable

_OPSET, _ML_OPSET, _IR_VERSION = 17, 2, 8
_FLOAT, _INT64, _BOOL, _DOUBLE = 1, 7, 9, 11
# Those of our operations that are another of ONNX's, or that need attributes.
_SPECIAL: dict[str, tuple[str, dict[str, Any]]] = {
    "Columns": ("Gather", {"axis": 1}),
    "ArgMax": ("ArgMax", {"axis": -1, "keepdims": 0}),
    "ReduceMax": ("ReduceMax", {"axes": [-1]}),
    "Total": ("ReduceSum", {"keepdims": 0}),
    "Concat": ("Concat", {"axis": -1}),
    "Whole": ("Cast", {"to": _INT64}),
    "Real": ("Cast", {"to": _DOUBLE}),
    "Single": ("Cast", {"to": _FLOAT}),
}


def as_onnx(policy: Exportable) -> bytes:
    """It takes single precision, as runtimes expect, unless the observations need more."""
    onnx, graph = require_extra("onnx", "onnx"), policy.graph()
    helper, taken = onnx.helper, policy.taken
    seen_ids, taken_ids = policy.seen.ids, taken.ids
    largest = max((max(map(abs, ids)) for ids in seen_ids + taken_ids if ids), default=0)
    if largest >= 2**63 or (any(seen_ids) and not policy.is_finite):
        raise RlsuiteError("its ids are too long or too many for ONNX; export it to a .py file")
    is_double = policy.space.dtype == np.float64 or (
        policy.listing and not policy.listing.is_single
    )
    given = _INT64 if any(seen_ids) else _DOUBLE if is_double else _FLOAT
    tables = [ids and dict(zip(ids, itertools.count())) for ids in seen_ids]
    nodes = _translated(helper, "observation", "numbers", tables)
    nodes.append(helper.make_node("Cast", ["numbers"], ["x"], to=_DOUBLE))
    for node in graph.operations:
        operation, attributes = _SPECIAL.get(node.kind, (node.kind, {}))
        inputs = [{"observation": "x"}.get(name, f"_{name}") for name in node.inputs]
        inputs += ["_SECOND"] * (operation in ("ReduceSum", "Unsqueeze"))
        if operation == "Cos":  # runtimes have it only in single precision
            nodes.append(helper.make_node("Cast", inputs, ["single" + node.name], to=_FLOAT))
            nodes.append(helper.make_node("Cos", ["single" + node.name], ["cos" + node.name]))
            operation, attributes, inputs = "Cast", {"to": _DOUBLE}, ["cos" + node.name]
        nodes.append(helper.make_node(operation, inputs, [f"_{node.name}"], **attributes))

    shape = (taken.size,) if taken.space.shape is None else taken.space.shape
    constants = graph.constants | {"SECOND": np.array([1]), "SHAPE": np.array([-1, *shape])}
    kind = _INT64 if taken.whole else _DOUBLE if taken.space.dtype == np.float64 else _FLOAT
    nodes.append(helper.make_node("Cast", [f"_{graph.action}"], ["chosen"], to=kind))
    nodes += _translated(
        helper, "chosen", "own", [ids and dict(enumerate(ids)) for ids in taken_ids]
    )
    nodes.append(helper.make_node("Reshape", ["own", "_SHAPE"], ["action"]))
    tensor = helper.make_tensor_value_info
    inputs = [tensor("observation", given, ["n", graph.size])]
    if policy.needs_masks():
        inputs.append(tensor("mask", _BOOL, ["n", graph.n_actions]))
        nodes.insert(0, helper.make_node("Identity", ["mask"], ["_mask"]))
    else:
        constants["mask"] = np.ones((1, 1), np.bool_)
    outputs = [tensor("action", kind, ["n", *shape])]
    if graph.memory_size:
        inputs.append(tensor("memory", _DOUBLE, ["n", graph.memory_size]))
        outputs.append(tensor("next_memory", _DOUBLE, ["n", graph.memory_size]))
        nodes.insert(0, helper.make_node("Identity", ["memory"], ["_memory"]))
        nodes.append(helper.make_node("Identity", [f"_{graph.next_memory}"], ["next_memory"]))
    used = {name for node in nodes for name in node.input}
    stored = [
        onnx.numpy_helper.from_array(v, f"_{k}") for k, v in constants.items() if f"_{k}" in used
    ]
    versions = {node.domain: _ML_OPSET if node.domain else _OPSET for node in nodes}
    model = helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, stored),
        opset_imports=[helper.make_opsetid(*each) for each in versions.items()],
        ir_version=_IR_VERSION,
        producer_name="rlsuite",
    )
    about: dict[str, Any] = {"columns": policy.terms.observation.headings}
    about |= {"observation_names": policy.names(policy.seen), "action_names": policy.names(taken)}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in about.items()})
    return model.SerializeToString()


def _translated(helper: Any, source: str, result: str, tables: list[Any]) -> list[Any]:
    """Looks up each column that has a table. What a table lacks becomes −1, which is no state."""
    if not any(tables):
        return [helper.make_node("Identity", [source], [result])]
    columns = [f"{source}_{i}" for i in range(len(tables))]
    nodes = [helper.make_node("Split", [source], [*columns], axis=1)]
    for i, table in enumerate(tables):
        if table:
            pairs = {"keys_int64s": [*table], "values_int64s": [*table.values()]}
            names = [columns[i]], [f"{result}_{i}"]
            nodes.append(helper.make_node("LabelEncoder", *names, domain="ai.onnx.ml", **pairs))
            columns[i] = f"{result}_{i}"
    return [*nodes, helper.make_node("Concat", columns, [result], axis=1)]
