"""The names of states and actions: as written, as read, and their numbering."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal

# A spreadsheet takes these for a formula, and we take # for a comment, unless ' comes first.
_UNSAFE = re.compile(r"'*[=+\-@#]")
_FAILED_FORMULA = re.compile(r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!)")
UNCALCULATED = "#FORMULA!"  # stands for a workbook's formula that has no saved value
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]*)?(?:[eE][+-][0-9]{2})?")  # 007 is a code
_MAY_BE_A_SECTION = re.compile(r"\d+\.[1-9]\d*0")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_LONGEST = 200


def written(name: str) -> str:
    return f"'{name}" if _UNSAFE.match(name) else name


def tidy(name: str) -> str:
    """With single spaces between its words, and single line breaks between its lines."""
    lines = (" ".join(line.split()) for line in unicodedata.normalize("NFC", name).splitlines())
    return "\n".join(filter(None, lines))


def as_read(cell: str) -> str:
    name = tidy(cell)
    return name[1:] if name.startswith("'") and _UNSAFE.match(name) else name


def formula_fault(cell: str) -> str | None:
    """What to do about a cell whose formula gave no value."""
    if cell == UNCALCULATED:
        return "that formula was never calculated, so open the file in a spreadsheet and save it"
    if _FAILED_FORMULA.fullmatch(cell.strip()):
        return "that is a spreadsheet's error, so mend the formula"
    return None


def parse(cell: str) -> str:
    if not (name := as_read(cell)):
        raise ValueError("every row needs one")
    if fault := formula_fault(cell):
        raise ValueError(fault)
    return name


def numbered(names: Iterable[str]) -> dict[str, int]:
    """In order of first appearance, unless the names are exactly the numbers from 0 up."""
    order = dict.fromkeys(names)
    if all(str(i) in order for i in range(len(order))):
        return {str(i): i for i in range(len(order))}
    return {name: i for i, name in enumerate(order)}


def unless_numbers(numbering: dict[str, int]) -> list[str] | None:
    return None if all(name == str(i) for name, i in numbering.items()) else list(numbering)


def value_of(name: str) -> str:
    """One spelling for 1 and 1.0, one for (0,1), (0, 1.0) and [0 1], and one for wrapped text."""
    name = name.replace("\n", " ")
    if len(name) > _LONGEST:
        return name
    if name[:1] + name[-1:] not in ("()", "[]"):
        return re.sub(" ?, ?", ",", name) if "," in name else _plain(name)
    name = _NUMPY_SCALAR.sub(r"\1", name).replace("[", "(").replace("]", ")")
    parts = re.split("([()])|," if "," in name else "([()])| ", name)
    return ",".join(_plain(part.strip()) for part in parts if part and part != " ")


def _plain(name: str) -> str:
    if name.isdigit() or not _NUMBER.fullmatch(name):
        return name
    # Exact, so that long ids stay apart; a float's full digits stand for that float.
    value = Decimal(repr(float(name)) if "e" in name.lower() else name)
    digits = f"{value:f}"
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) if value else "0"


def unified(columns: Iterable[Iterable[str]], point: str) -> dict[str, str]:
    """The name to use for each, if any value is spelt in two ways, and otherwise nothing."""
    values: dict[str, str] = {}
    numbers: dict[str, str] = {}
    for column in map(dict.fromkeys, columns):
        own = {name: text for name in column if _NUMBER.fullmatch(text := name.replace(point, "."))}
        # 1.10 may follow 1.9, unless every number has as many decimals.
        padded = len({len(text.partition(".")[2]) for text in own.values()}) == 1
        numbers |= own
        for name in column:
            if name not in values and (padded or not _MAY_BE_A_SECTION.fullmatch(name)):
                values[name] = value_of(own.get(name, name))
    if len(set(values.values())) == len(values):
        return {}
    first: dict[str, str] = {}
    return {
        name: value if name in numbers else first.setdefault(value, name)
        for name, value in values.items()
    }


def lookalikes(names: Iterable[str], key: Callable[[str], str]) -> list[tuple[str, str]]:
    """Each name that has the same key as an earlier one, with that one."""
    first: dict[str, str] = {}
    return [(name, other) for name in names if (other := first.setdefault(key(name), name)) != name]
