"""A learned policy as a file that runs without rlsuite."""

from collections.abc import Callable
from functools import partial

from rlsuite.policies.export.onnx import as_onnx
from rlsuite.policies.export.policy import Exportable
from rlsuite.policies.export.python import as_python
from rlsuite.policies.export.table import as_table

FORMATS: dict[str, Callable[[Exportable], bytes]] = {
    ".csv": partial(as_table, separator=","),
    ".tsv": partial(as_table, separator="\t"),
    ".py": as_python,
    ".onnx": as_onnx,
}
