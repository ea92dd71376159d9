"""`qvalidate score`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from qvalidate.cli import options
from qvalidate.cli.progress import show_progress
from qvalidate.errors import InputError
from qvalidate.output import atomic_file, check_file

logger = logging.getLogger(__name__)


def score(
    cohort: Annotated[Path, typer.Argument(help="The cohort table, with one row a person.")],
    model: Annotated[
        list[str],
        typer.Option(
            metavar="M",
            help="qrisk3, qdiabetes (model C), qdiabetes_a, qdiabetes_b, qdiabetes_c, qstroke, "
            "or the path of an equation file. Can repeat.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv, .tsv (or .gz) or .parquet file.")
    ],
    horizon: Annotated[
        float | None, typer.Option(metavar="YEARS", help="The horizon of the risk.  [default: 10]")
    ] = None,
    map: options.Map = None,
    assume: options.Assume = None,
    recode: options.Recode = None,
    unit: options.Unit = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Write the cohort's rows with each model's risk (column M) and a note on it (M_note)."""
    import pandas as pd

    from qvalidate.cohort import select_columns, write_table
    from qvalidate.cohort.columns import header_key
    from qvalidate.cohort.read import PARQUET, read_with_cells
    from qvalidate.cohort.write import check_destination, separator_for
    from qvalidate.equations.notes import notes, reasons
    from qvalidate.equations.scoring import load_equations, notices, predictor_columns

    equations = load_equations(model)
    horizons = [equation.check_horizon(horizon) for equation in equations]
    inputs = [str(cohort), *model]
    notice, notice_path = notices(equations), Path(f"{out}.notice.txt")
    check_destination(out, inputs)
    check_file(notice_path, inputs)

    summary = []
    with show_progress():
        logger.info("Reading %s", cohort.name)
        frame, cells = read_with_cells(cohort, sheet=sheet, encoding=encoding)
        new = {header_key(e.name + suffix) for e in equations for suffix in ("", "_note")}
        if taken := [name for name in frame.columns if header_key(name) in new]:
            raise InputError(
                f"{cohort} already has {str(taken)[1:-1]}, which the scores would replace. "
                "Rename or remove that first."
            )
        columns = predictor_columns(equations)
        typed = select_columns(frame, columns, map=map, assume=assume, recode=recode, unit=unit)
        attrs = frame.attrs | {"notice": notice}
        # Text goes back into text exactly as it was, and Parquet keeps its types.
        if cells is not None and (separator_for(out) or cohort.suffix.lower() in PARQUET):
            frame = cells.to_pandas(types_mapper=pd.ArrowDtype)

        logger.info("Scoring %s people", f"{len(frame):,}")
        scores: dict[str, object] = {}
        for equation, years in zip(equations, horizons, strict=True):
            risk = equation.risk(typed, years)
            why = reasons(equation, typed, risk)
            scores |= {equation.name: risk, f"{equation.name}_note": notes(why)}
            summary.append(
                f"{equation.name}: {years:g}-year risk for {pd.notna(risk).sum():,} of "
                f"{len(risk):,} people"
            )
            summary += [f"  {mask.sum():>9,}  {text}" for text, mask in why.items() if mask.any()]

        logger.info("Writing %s", out.name)
        scored = pd.concat([frame, pd.DataFrame(scores)], axis=1)
        scored.attrs = attrs
        write_table(scored, out, inputs)
        if notice:
            with atomic_file(notice_path) as scratch:
                scratch.write_text(notice + "\n", encoding="utf-8")
    print(*summary, f"Wrote {out}", sep="\n")
    if notice:
        print("\n" + notice)
