"""Numbers and truths as people type them: 0.8, 0,8, 80%, 4/5, −1 and yes."""

import math
import re
from collections.abc import Collection
from decimal import Decimal
from typing import Annotated

import pydantic

_DECIMAL = r"(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,3})?"
_NUMBER = re.compile(rf"([+-]?{_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_LONGEST = 400
# From word processors and full-width keyboards.
_PLAIN = str.maketrans("−–－＋．，／％", "---+.,/%")
_YES = ("true", "t", "yes", "y", "1", "1.0", "1,0")
_NO = ("false", "f", "no", "n", "0", "0.0", "0,0")


def parse_number(text: str, point: str = ".") -> float:
    """`point` is the decimal mark in use, which settles 1,500. A ValueError gives the fix."""
    text = _ungrouped(_plain(text))
    if (doubt := _MAY_BE_THOUSANDS.fullmatch(text)) and doubt[1] != point:
        whole, decimal = text.replace(doubt[1], ""), text.replace(doubt[1], point)
        raise ValueError(f"that could be {whole} or {decimal}, so write one of those")
    if len(text) <= _LONGEST and (match := _NUMBER.fullmatch(text)):
        top, percent, bottom = (part and part.replace(",", ".") for part in match.groups())
        value = float(Decimal(top).scaleb(-2) if percent else top)
        divisor = float(bottom or 1)
        if divisor and math.isfinite(value / divisor):
            return value / divisor
    raise ValueError("write a number such as 0.8, 80% or 4/5, with no unit")


def _plain(text: str) -> str:
    return (text if text.isascii() else text.translate(_PLAIN)).strip()


def _ungrouped(text: str) -> str:
    """Drop marks that can only be separating thousands, as in 1,234.5 and 1 234."""
    match = _GROUPED.fullmatch(text)
    return text.replace(match[1], "") if match and not _MAY_BE_THOUSANDS.fullmatch(text) else text


def looks_like_number(text: str) -> bool:
    text = _plain(text)
    return len(text) <= _LONGEST and bool(_NUMBER.fullmatch(_ungrouped(text)))


def decimal_mark(texts: Collection[str], separator: str) -> str:
    """The mark that the numbers show, or else the one that goes with the cells' separator."""
    shown = [mark for mark in ".," if any(_shows(text, mark) for text in texts if mark in text)]
    return shown[0] if len(shown) == 1 else "," if separator == ";" else "."


def _shows(text: str, mark: str) -> bool:
    text = _plain(text)
    return not _MAY_BE_THOUSANDS.fullmatch(text) and mark in _ungrouped(text)


def is_truth(text: str) -> bool:
    return text.strip().lower() in ("", *_YES, *_NO)


def parse_truth(text: str) -> bool:
    if not is_truth(text):
        raise ValueError("write true or false")
    return text.strip().lower() in _YES


def _from_text(value: object) -> object:
    return parse_number(str(value)) if isinstance(value, str | bool) else value


Number = Annotated[float, pydantic.BeforeValidator(_from_text)]
