"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, default: object = None) -> Any:
    """`default` is only shown. The value itself is the library's, which --help does not import."""
    return typer.Option(metavar=metavar, help=text + (f"  [default: {default}]" if default else ""))


def _repeatable(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=f"{text} Can repeat.")


MODELS = option(
    "M",
    "qrisk3, qdiabetes (model C), qdiabetes_a, qdiabetes_b, qdiabetes_c, qstroke, or the path of "
    "an equation file. Can repeat.",
)
Cohort = Annotated[Path, typer.Argument(help="The cohort table, with one row a person.")]
OutTable = Annotated[Path, option("FILE", "A .csv, .tsv (or .gz) or .parquet file.")]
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
    typer.Option(
        "--sheet", metavar="NAME", help="Which sheet of a workbook, or table of an RData file."
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="The encoding of text not in UTF-8: cp1252."),
]
Where = Annotated[
    list[str] | None,
    _repeatable("--where", "'COL OP VALUE'", "Keep people who match; OP is < <= = != >= > or in."),
]
