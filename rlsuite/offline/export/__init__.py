"""A learned policy as a file that runs without rlsuite."""

from collections.abc import Callable
from functools import partial

from rlsuite.offline.export.onnx import as_onnx
from rlsuite.offline.export.policy import Exportable
from rlsuite.offline.export.python import as_python
from rlsuite.offline.export.table import as_table

FORMATS: dict[str, Callable[[Exportable], bytes]] = {
    ".csv": partial(as_table, separator=","),
    ".tsv": partial(as_table, separator="\t"),
    ".py": as_python,
    ".onnx": as_onnx,
}
