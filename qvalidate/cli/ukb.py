"""`qvalidate ukb fields` and `qvalidate ukb derive`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from qvalidate.cli.options import option
from qvalidate.cli.progress import show_progress
from qvalidate.output import atomic_file

logger = logging.getLogger(__name__)

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="From a raw UK Biobank export to a cohort."
)


Fields = Annotated[Path | None, option("FILE", "Your own rows for the table of fields.")]


@app.command("fields")
def list_fields(
    out: Annotated[Path | None, option("FILE", "Where to write the list.", "print it")] = None,
    dx: Annotated[
        bool, typer.Option("--dx", help="Spell the names for dx extract_dataset --fields-file.")
    ] = False,
    dictionary: Annotated[
        Path | None,
        option("FILE", "Take the exact names from your release's *.data_dictionary.csv."),
    ] = None,
    fields: Fields = None,
) -> None:
    """Write the fields to export, one a line, for Table Exporter or dx extract_dataset."""
    from qvalidate.ukb import field_names

    names = field_names(dictionary, fields)
    text = "".join(f"{'participant.' * dx}{name}\n" for name in names)
    if out is None:
        print(text, end="")
        return
    with atomic_file(out, filter(None, [dictionary, fields]), "list of fields") as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(f"Wrote {len(names):,} column names to {out}")


@app.command()
def derive(
    context: typer.Context,
    exports: Annotated[
        list[Path],
        typer.Argument(metavar="EXPORT...", help="The export's files, or a folder of them."),
    ],
    out: Annotated[Path, option("FILE", "The cohort: .parquet, which keeps the notes, or .csv.")],
    withdrawn: Annotated[
        list[Path] | None, option("FILE", "A list of withdrawn eids. Can repeat.")
    ] = None,
    censor_england: Annotated[str | None, option("DATE", "End of follow-up.", "2022-10-31")] = None,
    censor_scotland: Annotated[
        str | None, option("DATE", "End of follow-up.", "2022-08-31")
    ] = None,
    censor_wales: Annotated[str | None, option("DATE", "End of follow-up.", "2022-05-31")] = None,
    family_history: Annotated[
        str | None,
        option(
            "touchscreen|none",
            "Heart disease in a relative of any age, or no for everyone.",
            "touchscreen",
        ),
    ] = None,
    statins: Annotated[
        str | None, option("named|any", "Named statins, or any cholesterol drug.", "named")
    ] = None,
    procedures: Annotated[
        str | None, option("core|all|none", "Which OPCS-4 codes count.", "core")
    ] = None,
    diagnosis_position: Annotated[
        str | None, option("any|primary", "Where an outcome's code may stand.", "any")
    ] = None,
    first_occurrences: Annotated[
        bool,
        typer.Option("--first-occurrences", help="Also use fields such as 130708 for diabetes."),
    ] = False,
    smoker_without_count: Annotated[
        str | None,
        option(
            "LEVEL",
            "A current smoker with no daily count is light, moderate, heavy or missing.",
            "moderate",
        ),
    ] = None,
    optional_codes: Annotated[
        list[str] | None, option("CONCEPT", "Switch on a concept's optional codes. Can repeat.")
    ] = None,
    date_order: Annotated[
        str | None, option("dmy|mdy", "How to read 01/02/2010 where a file does not show it.")
    ] = None,
    encoding: Annotated[str | None, option("NAME", "That of the export, if not UTF-8.")] = None,
    fields: Fields = None,
    codings: Annotated[Path | None, option("FILE", "Your own rows for the codings.")] = None,
    codelists: Annotated[Path | None, option("FILE", "Your own rows for the code lists.")] = None,
) -> None:
    """Derive one row a participant: predictors, exclusion flags, outcomes and attributes."""
    from qvalidate.cohort.write import check_destination, write_table
    from qvalidate.ukb import DeriveOptions, derive_with_summary
    from qvalidate.ukb.derivation import export_files

    given = {name: context.params[name] for name in DeriveOptions.model_fields}
    options = {name: value for name, value in given.items() if value is not None}
    inputs = [
        *export_files(exports),
        *filter(None, [*(withdrawn or []), fields, codings, codelists]),
    ]
    kind = "derived cohort"
    check_destination(out, inputs, kind)
    with show_progress():
        derivation = derive_with_summary(exports, **options)
        logger.info("Writing %s", out.name)
        write_table(derivation.cohort, out, inputs, kind)
    print(derivation.summary, *derivation.cohort.attrs["notes"], sep="\n\n")
    print(f"\nWrote {out}. It is individual-level data: keep it on the platform.")
