"""Numbers as people type them: 0.8, 0,8, 80%, 4/5 and −1."""

import math
import re
from decimal import Decimal
from typing import Annotated, Any

import pydantic

_DECIMAL = r"(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,3})?"
_NUMBER = re.compile(rf"([+-]?{_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?")
_MAY_BE_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2}([.,])\d{3}")
_LONGEST = 400


def parse_number(text: str, point: str = ".") -> float:
    """`point` is the decimal mark in use, which settles 1,500. A ValueError gives the fix."""
    text = text.strip()
    if (doubt := _MAY_BE_THOUSANDS.fullmatch(text)) and doubt[1] != point:
        whole, decimal = text.replace(doubt[1], ""), text.replace(doubt[1], point)
        raise ValueError(f"that could be {whole} or {decimal}, so write one of those")
    if len(text) <= _LONGEST and (match := _NUMBER.fullmatch(text.replace("−", "-"))):
        top, percent, bottom = (part and part.replace(",", ".") for part in match.groups())
        value = float(Decimal(top).scaleb(-2) if percent else top)
        divisor = float(bottom or 1)
        if divisor and math.isfinite(value / divisor):
            return value / divisor
    raise ValueError("write a number such as 0.8, 80% or 4/5, with no unit or thousands separator")


def shows_decimal_mark(text: str, mark: str) -> bool:
    """Whether `text` uses `mark` where it cannot be separating thousands."""
    return mark in text and not _MAY_BE_THOUSANDS.fullmatch(text.strip())


def _from_text(value: Any) -> Any:
    return parse_number(str(value)) if isinstance(value, str | bool) else value


Number = Annotated[float, pydantic.BeforeValidator(_from_text)]
