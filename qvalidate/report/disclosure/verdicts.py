"""Collect what is to be withheld or rounded, then apply it to copies of the tables."""

import logging

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array
from qvalidate.report.disclosure import rules
from qvalidate.report.disclosure.cells import round_off, withhold
from qvalidate.report.disclosure.estimates import EXACT, HIDDEN

logger = logging.getLogger(__name__)

NO_RULE = "withheld: no rule says that it is safe"


class Verdicts:
    """Every guarded cell starts out hidden, so a row that no rule reaches is not published."""

    def __init__(self, tables: dict[str, pd.DataFrame]) -> None:
        self.tables = tables
        self.hidden = {
            (name, part): np.full(len(tables[name]), part != "thinned")
            for name, part in rules.GUARDED
        }
        self.decimals = {name: np.full(len(tables[name]), EXACT) for name in rules.ROUNDING}

    def show(self, table: str, rows: Array, **parts: Array | bool) -> None:
        for part, shown in parts.items():
            self.hidden[table, part][rows] = np.logical_not(shown)

    def show_values(self, table: str, rows: Array, precision: Array) -> None:
        self.show(table, rows, values=precision > HIDDEN)
        self.decimals[table][rows] = precision

    def keep_rows(self, table: str, kept: Array) -> None:
        """Follow a table that has lost rows."""
        self.hidden |= {key: rows[kept] for key, rows in self.hidden.items() if key[0] == table}

    def apply(self) -> None:
        for (name, part), rows in self.hidden.items():
            withhold(self.tables[name], rows, rules.GUARDED[name, part])
        for name, decimals in self.decimals.items():
            round_off(self.tables[name], decimals, *rules.ROUNDING[name])
        for name, table in self.tables.items():
            known = rules.known_columns(name)
            if len(table) and (unknown := [column for column in table if column not in known]):
                logger.warning("Withheld for want of a rule: %s in %s", ", ".join(unknown), name)
                withhold(table, np.ones(len(table), bool), unknown, NO_RULE)
