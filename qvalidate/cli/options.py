"""Options that several commands share."""

from typing import Annotated

import typer


def _repeatable(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=f"{text} Can repeat.")


Map = Annotated[
    list[str] | None,
    _repeatable("--map", "NAME=COLUMN", "Read NAME from a column that has another name."),
]
Assume = Annotated[
    list[str] | None,
    _repeatable("--assume", "NAME=VALUE", "Give everyone this value for an absent column."),
]
Recode = Annotated[
    list[str] | None,
    _repeatable("--recode", "NAME:OLD=NEW,...", "Say what codes mean: sex:1=male,2=female."),
]
Unit = Annotated[
    list[str] | None,
    _repeatable("--unit", "NAME=UNIT", "Say what unit a column is in: hba1c=percent."),
]
Sheet = Annotated[
    str | None,
    typer.Option("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several."),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="The encoding of text not in UTF-8: cp1252."),
]


def pairs(texts: list[str] | None, option_name: str) -> dict[str, str]:
    """Return the NAME=VALUE texts of a repeated option as a dictionary."""
    from qvalidate.cohort.settings import as_pairs

    return as_pairs(texts, option_name)
