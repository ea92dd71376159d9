"""`qvalidate simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from qvalidate.cli.progress import show_progress


def simulate(
    n: Annotated[int, typer.Option(metavar="N", help="The number of people.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="A .csv or .tsv file (or .gz), or .parquet for the tidy table. A folder for the "
            "layouts split, records and legacy-records.",
        ),
    ],
    layout: Annotated[
        str,
        typer.Option(
            metavar="L",
            help="tidy, or a raw UK Biobank export: exporter, exporter-labels, exporter-titles, "
            "exporter-titles-labels, dx, legacy, legacy-r, legacy-stata, split, records or "
            "legacy-records.",
        ),
    ] = "tidy",
    seed: Annotated[
        int, typer.Option(metavar="N", help="The same seed gives the same people.")
    ] = 1,
    over_prediction: Annotated[
        float | None, typer.Option(metavar="X", help="Predicted over true risk.  [default: 1.25]")
    ] = None,
    subgroup_over_prediction: Annotated[
        float | None,
        typer.Option(metavar="X", help="The same in the most deprived group.  [default: 2.5]"),
    ] = None,
) -> None:
    """Write a synthetic cohort whose true risks are known."""
    from qvalidate.simulate import Truth, write

    given = {
        "over_prediction": over_prediction,
        "subgroup_over_prediction": subgroup_over_prediction,
    }
    factors = {name: factor for name, factor in given.items() if factor is not None}
    with show_progress():
        write(out, n, layout, seed, **factors)
    print(*Truth(**factors).describe(), f"Wrote {n:,} people to {out}", sep="\n")
