"""Find the columns that a job needs in a user's table, and return them typed and checked."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from qvalidate.cohort.arrays import to_numbers
from qvalidate.cohort.columns import Column, dictionary, header_key
from qvalidate.cohort.labels import label_of, recoded, to_attribute, to_category
from qvalidate.cohort.read import as_frame
from qvalidate.cohort.settings import Pairs, as_pairs, as_recodes
from qvalidate.cohort.values import column_values
from qvalidate.errors import InputError, raise_problems, suggestion

NO_ROWS = "The table has no rows."


class _Finder:
    """Finds a table's columns by name, whatever their letter case and spacing."""

    def __init__(self, frame: pd.DataFrame, mapped: Mapping[str, Any]) -> None:
        self.headers = list(frame.columns)
        self.mapped = mapped
        self.by_key: dict[str, list[int]] = defaultdict(list)
        for position, header in enumerate(self.headers):
            self.by_key[header_key(header)].append(position)

    def find(self, name: str) -> int | None:
        source = self.mapped.get(name, name)
        found = self.by_key.get(header_key(source), [])
        if name in self.mapped:
            found = [at for at in found if self.headers[at] == source] or found
            if not found:
                raise InputError(
                    f"--map {name}={source}: the table has no column '{source}'."
                    + suggestion(str(source), map(str, self.headers))
                )
        if len(found) > 1:
            headers = [str(self.headers[at]) for at in found]
            fix = f"Choose one with --map {name}=COLUMN."
            raise InputError(
                f"Column '{source}' is duplicated, as {' and '.join(map(repr, headers))}. "
                + (fix if len(set(headers)) == len(headers) else "Remove or rename one.")
            )
        return found[0] if found else None

    def identifier(self) -> int | None:
        if "id" in self.mapped and self.mapped["id"] in ("", None):
            return None
        position = self.find("id")
        return self.find("eid") if position is None else position


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the index's named levels as columns too, unless a column has the name."""
    taken = set(map(header_key, frame.columns))
    levels = {
        name: frame.index.get_level_values(at).array
        for at, name in enumerate(frame.index.names)
        if isinstance(name, str) and header_key(name) not in taken
    }
    if not levels:
        return frame
    return pd.concat([frame.reset_index(drop=True), pd.DataFrame(levels)], axis=1)


def _check_identifiers(values: pd.Series) -> None:
    repeats = values[values.duplicated()].value_counts()
    if count := sum(n for value, n in repeats.items() if label_of(value) is not None):
        raise InputError(
            f"Column '{values.name}' has duplicated identifiers: {count:,} of its rows repeat an "
            "earlier one. Keep one row for each person. If the column does not identify people, "
            "name the one that does with --map id=COLUMN, or none with --map id="
        )


def _to_covariate(values: pd.Series, column: Column, who: str, unit: str | None) -> Any:
    number = replace(column, kind="number")
    if is_numeric_dtype(values.dtype):
        return to_numbers(values, number, who, unit)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        try:
            return to_numbers(values, number, who, unit)
        except InputError:
            # One typing slip must not turn a measurement into dozens of categories.
            if pd.to_numeric(pd.Series(values.unique()), errors="coerce").count() > 10:
                raise
    return to_attribute(values, column, who)


def _typed(values: pd.Series, column: Column, who: str, unit: str | None) -> Any:
    if column.kind == "covariate":
        return _to_covariate(values, column, who, unit)
    if column.kind not in ("category", "attribute"):
        return to_numbers(values, column, who, unit)
    if unit is not None:
        raise InputError(f"--unit names '{column.name}', which is read as labels.")
    return (to_category if column.kind == "category" else to_attribute)(values, column, who)


def _assumed(value: object, column: Column, rows: int, unit: str | None) -> Any:
    if label_of(value) is None:
        raise InputError(f"--assume {column.name} needs a value.")
    one = _typed(pd.Series([value]), column, f"--assume {column.name}", unit)
    return one.repeat(rows)


def _absent_problem(absent: list[str], unused: Iterable[Hashable]) -> str:
    # A known name is no misspelling of another: type1_diabetes does not stand for type2_diabetes.
    is_known = header_key(absent[0]) in dictionary()
    headers = [str(h) for h in unused if not (is_known and header_key(h) in dictionary())]
    hint = suggestion(str(absent[0]), headers) if len(absent) == 1 else ""
    return (
        f"The table has no column{'s' * (len(absent) > 1)} {', '.join(map(repr, absent))}.{hint} "
        "Point to a column of another name with --map NAME=COLUMN, or give everyone one value "
        "with --assume NAME=VALUE."
    )


def select_columns(
    frame: Any,
    columns: Iterable[Column],
    *,
    map: Pairs = None,
    assume: Pairs = None,
    recode: Pairs = None,
    unit: Pairs = None,
) -> pd.DataFrame:
    """Return every row of `frame`, with one typed column for each of `columns`.

    Numbers, flags, times, events, risks and weights become float64 with NaN, and categories and
    attributes become Categoricals. Of two columns with one name, the first counts.

    `map` gives the table's name for a column, `assume` a constant for one that the table lacks,
    `recode` the meaning of codes (`{"sex": {1: "male", 2: "female"}}`) and `unit` the unit that a
    column is in. Each may also be the command's text, or a list of such texts.

    Raises one `InputError` that lists all of the table's problems.
    """
    frame = _with_named_index(as_frame(frame))
    wanted: dict[str, Column] = {}
    for column in columns:
        wanted.setdefault(column.name, column)
    mapped, assumed = as_pairs(map, "--map"), as_pairs(assume, "--assume")
    recodes, units = as_recodes(recode), as_pairs(unit, "--unit")

    # A dictionary name that this job does not need is let through, so that one list of settings
    # can serve several models.
    known = [*wanted, *dictionary()]
    settings = {"--map": mapped, "--assume": assumed, "--recode": recodes, "--unit": units}
    problems = [
        f"{option} names '{name}', which is not a column that qvalidate reads here."
        + suggestion(str(name), [str(other) for other in known])
        for option, names in settings.items()
        for name in names
        if name not in known
    ]
    if len(frame) == 0:
        problems.append(NO_ROWS)

    finder = _Finder(frame, mapped)
    identifier = None
    try:
        if (identifier := finder.identifier()) is not None:
            _check_identifiers(frame.iloc[:, identifier])
    except InputError as problem:
        problems.append(str(problem))

    typed, absent = {}, []
    for name, column in wanted.items():
        try:
            position = finder.find(name)
            if position is None and name in assumed:
                typed[name] = _assumed(assumed[name], column, len(frame), units.get(name))
            elif position is None:
                absent.append(name)
            elif name in assumed:
                raise InputError(
                    f"--assume {name}: the table already has that column. Drop the option to use "
                    f"it, or fill only its gaps with --recode {name}:NA={assumed[name]}"
                )
            elif position == identifier:
                raise InputError(
                    f"Column '{frame.columns[position]}' identifies people, so it has too many "
                    "values to be groups and cannot be analysed. Choose another column."
                )
            else:
                values = column_values(frame, position, column.kind)
                who = f"Column '{values.name}'" + (f" (for {name})" if name in mapped else "")
                if name in recodes:
                    values = recoded(values, recodes[name])
                typed[name] = _typed(values, column, who, units.get(name))
                if isinstance(typed[name], np.ndarray) and not typed[name].flags.owndata:
                    # A view would let a change to the result reach the caller's table.
                    typed[name] = typed[name].copy()
        except InputError as problem:
            problems.append(str(problem))
    if absent:
        problems.insert(0, _absent_problem(absent, (c for c in frame.columns if c not in wanted)))
    raise_problems(list(dict.fromkeys(problems)))
    return pd.DataFrame(typed, index=pd.RangeIndex(len(frame)), copy=False)
