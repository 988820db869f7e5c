"""The settings that a spreadsheet states in its titles and comments."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.headings import plain_name
from rlsuite.io.numbers import looks_like_number
from rlsuite.io.sheet import Sheet

# Other spellings of the settings, as `plain_name` leaves them.
_SPELLINGS = {
    "gamma": "γ discount discountfactor discountfactorgamma discountfactorγ",
    "max_episode_steps": "maxsteps timelimit steplimit",
    "start": "starts startstate startstates startingstate initialstate initialstates",
    "start_probability": "startprobabilities",
    "actions": "",
    "metrics": "",
}
_KEY_OF = {
    spelling: key
    for key, spellings in _SPELLINGS.items()
    for spelling in [plain_name(key), *spellings.split()]
}
_EXACT = {*_SPELLINGS, "discount", "starts"}
_LABELLED = re.compile(r"(#*)\s*+([^=:]{1,60}?)\s*+(?:([=:])(.*)|(?<=\s)([\d.,/%]+))?", re.DOTALL)
_TOPIC = re.compile(r"(?i)start|initial|terminal|absorbing|horizon|discount|gamma|γ|actions$")
_MENTIONS_GAMMA = re.compile(r"(?i)(?<![-\w])(?:gamma|γ|discount\w*)\b\D{0,20}\d")

_Value = TypeVar("_Value")


class Setting(NamedTuple):
    values: list[str]
    line: int
    certain: bool  # if not, it may be a remark, and so a fault in it is only a warning


class SheetSettings:
    """Those in titles and comments, such as `# gamma = 0.9`. It warns of lines that it doubts."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._source = sheet, sheet.source
        self.settings: dict[str, list[Setting]] = {}
        doubts = {line: self._take(line, cells) for line, cells in sheet.comments.items()}
        unread = [
            (line, text)
            for line, cells in sheet.comments.items()
            if (text := sheet.separator.join(filter(None, cells)))
            and (doubts[line] or ("gamma" not in self.settings and _MENTIONS_GAMMA.search(text)))
        ]
        for line, text in unread[:1]:
            more = f", as are {len(unread) - 1} more like it" if unread[1:] else ""
            self._source.warn(
                f"this is read as a comment{more}: {text!r:.60}; rows go below the header, and a "
                f"setting is '# KEY = …' with one of {', '.join(_SPELLINGS)}",
                line,
            )

    def get(self, key: str, parse: Callable[[list[str]], _Value], default: _Value) -> _Value:
        taken: list[tuple[Setting, _Value]] = []
        for setting in sorted(self.settings.get(key, ()), key=lambda s: not s.certain):
            try:
                if taken and setting.values != taken[0][0].values:
                    raise RlsuiteError(f"line {taken[0][0].line} sets {key} too; keep one")
                taken.append((setting, parse(setting.values)))
            except ValueError as error:
                given = f"{key} is {self._sheet.separator.join(setting.values)!r:.60}"
                cause = error if isinstance(error, RlsuiteError) else f"{given}; {error}"
                if setting.certain:
                    raise self._source.error(cause, setting.line) from None
                self._source.warn(f"this is read as a comment: {cause}", setting.line)
        return taken[0][1] if taken else default

    def _take(self, line: int, cells: list[str]) -> bool:
        """Keep the line's setting. True if it has none, but looks as if it should count."""
        first, *rest = [cell for cell in cells if cell] or [""]
        figures = not first.startswith("#") and bool(rest) and any(map(looks_like_number, rest))
        if not (match := _LABELLED.fullmatch(first)):
            return figures
        hash_mark, label, sign, after_sign, number = match.groups(default="")
        values = [value for value in [after_sign.strip(), number, *rest] if value]
        key = _KEY_OF.get(plain_name(label))
        if key == "gamma":
            stated = bool(values)
        else:
            # "# start: home" and "# actions: a, b" are as likely to describe as to set.
            in_cells = values and not hash_mark and key not in ("actions", "metrics")
            stated = sign == "=" or bool(in_cells or number)
        certain = label.lower() in _EXACT and (sign == "=" or (key == "gamma" and not number))
        if key and stated and (values or certain):
            others = self.settings.setdefault(key, [])
            if certain and (not values or any(other.certain for other in others)):
                raise self._source.error(f"{key} must be set once, and to something", line)
            others.append(Setting(values, line, certain))
            return False
        if hash_mark and sign == "=" and re.fullmatch(r"\w+", label):
            advice = f"choose from {', '.join(_SPELLINGS)}, or reword a comment to have no '='"
            raise self._source.error(unknown("key", label, _SPELLINGS, advice), line)
        words = label.split()
        if not values:  # "# start state b"
            return any(_KEY_OF.get(plain_name("".join(words[:-n]))) == "start" for n in (1, 2))
        return figures or (len(words) <= 4 and bool(sign == "=" or key or _TOPIC.match(label)))
