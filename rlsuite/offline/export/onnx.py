"""A policy as an ONNX model."""

import json
from typing import Any

import numpy as np

from rlsuite.errors import require_extra
from rlsuite.offline.export.policy import Exportable

_OPSET, _IR_VERSION = 17, 8
_FLOAT, _INT64, _BOOL, _DOUBLE = 1, 7, 9, 11
# Those of our operations that are another of ONNX's, or that need attributes.
_SPECIAL: dict[str, tuple[str, dict[str, Any]]] = {
    "Columns": ("Gather", {"axis": 1}),
    "ArgMax": ("ArgMax", {"axis": -1, "keepdims": 0}),
    "ReduceMax": ("ReduceMax", {"axes": [-1]}),
    "Total": ("ReduceSum", {"keepdims": 0}),
    "Whole": ("Cast", {"to": _INT64}),
    "Real": ("Cast", {"to": _DOUBLE}),
    "Single": ("Cast", {"to": _FLOAT}),
}


def as_onnx(policy: Exportable) -> bytes:
    """It takes single precision, as runtimes expect, unless the observations need double."""
    onnx, graph = require_extra("onnx", "onnx"), policy.graph()
    helper, taken = onnx.helper, policy.taken
    is_double = policy.seen.space.dtype == np.float64
    nodes = [helper.make_node("Cast", ["observation"], ["x"], to=_DOUBLE)]
    for node in graph.nodes:
        operation, attributes = _SPECIAL.get(node.operation, (node.operation, {}))
        inputs = [{"observation": "x"}.get(name, f"_{name}") for name in node.inputs]
        inputs += ["_SECOND"] * (operation == "ReduceSum")
        if operation == "Cos":  # runtimes have it only in single precision
            nodes.append(helper.make_node("Cast", inputs, ["single" + node.name], to=_FLOAT))
            nodes.append(helper.make_node("Cos", ["single" + node.name], ["cos" + node.name]))
            operation, attributes, inputs = "Cast", {"to": _DOUBLE}, ["cos" + node.name]
        nodes.append(helper.make_node(operation, inputs, [f"_{node.name}"], **attributes))

    shape = (taken.size,) if taken.space.shape is None else taken.space.shape
    constants = graph.constants | {"SECOND": np.array([1]), "SHAPE": np.array([-1, *shape])}
    kind = _INT64 if taken.whole else _DOUBLE if taken.space.dtype == np.float64 else _FLOAT
    nodes.append(helper.make_node("Reshape", [f"_{graph.nodes[-1].name}", "_SHAPE"], ["shaped"]))
    nodes.append(helper.make_node("Cast", ["shaped"], ["action"], to=kind))
    tensor = helper.make_tensor_value_info
    inputs = [tensor("observation", _DOUBLE if is_double else _FLOAT, ["n", graph.size])]
    if policy.needs_masks():
        inputs.append(tensor("mask", _BOOL, ["n", graph.n_actions]))
        nodes.insert(0, helper.make_node("Identity", ["mask"], ["_mask"]))
    else:
        constants["mask"] = np.ones((1, 1), np.bool_)
    used = {name for node in nodes for name in node.input}
    stored = [
        onnx.numpy_helper.from_array(v, f"_{k}") for k, v in constants.items() if f"_{k}" in used
    ]
    outputs = [tensor("action", kind, ["n", *shape])]
    model = helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, stored),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="rlsuite",
    )
    observation, action = policy.terms
    about = {"columns": observation.headings, "observation_names": observation.names}
    about["action_names"] = action.names
    helper.set_model_props(model, {key: json.dumps(value) for key, value in about.items()})
    return model.SerializeToString()
