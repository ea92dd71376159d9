"""The fields, codings and code lists: the tables in data_dictionary/, or the user's own."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import pandas as pd


@dataclass(frozen=True)
class Tables:
    fields: pd.DataFrame
    codings: pd.DataFrame
    codelists: pd.DataFrame

    def coding(self, field: int) -> pd.DataFrame:
        """The rows of the field's coding."""
        return self.codings[self.codings["coding_id"] == self.fields.at[field, "coding_id"]]

    def groups(self, field: int, column: str = "group") -> dict[int, str]:
        """What each answer to the field stands for."""
        rows = self.coding(field)
        return dict(zip(rows["value"].astype(int), rows[column], strict=True))


@cache
def load_tables() -> Tables:
    read = [
        pd.read_csv(
            files("qvalidate.data_dictionary") / f"ukb_{n}.csv", dtype=str, keep_default_na=False
        )
        for n in ("fields", "codings", "codelists")
    ]
    read[0].index = read[0]["field_id"].astype(int)
    return Tables(*read)
