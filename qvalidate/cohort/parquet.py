"""Read Parquet: one file, or a folder of parts such as Spark writes."""

import hashlib
import json
import re
from pathlib import Path

import pyarrow as pa

from qvalidate.errors import InputError
from qvalidate.output import file_hash

PARQUET = (".parquet", ".pq")

# Spark and Hive may give their parts no suffix.
_BARE_PART = re.compile(r"part-[\w-]+|\d+_\d+")
# Spark's older timestamps overflow as nanoseconds, and 9999-12-31 is a common one.
_TIMESTAMPS = {"coerce_int96_timestamp_unit": "us"}


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in PARQUET


def _parts(folder: Path) -> list[Path]:
    """A folder's Parquet files, less markers, checksums and whatever else is hidden."""

    def is_hidden(name: str) -> bool:
        return name.startswith(".") or (name.startswith("_") and "=" not in name)

    return sorted(
        file
        for file in folder.rglob("*")
        if (file.suffix.lower() in PARQUET or _BARE_PART.fullmatch(file.name))
        and file.is_file()
        and not any(map(is_hidden, file.relative_to(folder).parts))
    )


def content_hash(path: Path) -> str:
    """A file's SHA-256, or one of a folder's parts and their places, which hold values too."""
    if not path.is_dir():
        return file_hash(path)
    parts = [(part.relative_to(path).as_posix(), file_hash(part)) for part in _parts(path)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _check_folder(folder: Path, parts: list[Path]) -> None:
    if not parts:
        raise InputError(f"{folder} is a folder with no Parquet parts. Name the table's file.")
    if (folder / "_temporary").exists() and not (folder / "_SUCCESS").exists():
        raise InputError(f"Spark has not finished writing {folder}. Wait, or write it again.")
    if any((folder / log).exists() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            f"{folder} is a versioned table, whose parts may hold replaced or deleted rows. "
            "Write its current rows to a new folder: table.write.parquet(FOLDER)."
        )


def _folder_dataset(folder: Path) -> "pa.dataset.Dataset":
    import pyarrow.dataset as arrow_dataset

    parts = _parts(folder)
    _check_folder(folder, parts)
    sources = [part.as_posix() for part in parts]
    options = {
        "format": arrow_dataset.ParquetFileFormat(**_TIMESTAMPS),
        "partitioning": "hive",
        "partition_base_dir": folder.as_posix(),
    }
    dataset = arrow_dataset.dataset(sources, **options)
    schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
    # Arrow would take the first part's columns, and silently drop or empty the others'.
    for part, schema in zip(parts, schemas, strict=True):
        if set(schema.names) != set(schemas[0].names):
            raise InputError(
                f"{folder} holds different tables: {parts[0].name} and {part.name} differ in "
                "their columns. Name one file, or a folder that holds one table's parts."
            )
    schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    return arrow_dataset.dataset(sources, schema, **options)


def parquet_names(path: Path) -> list[str]:
    import pyarrow.parquet as parquet

    return (_folder_dataset(path).schema if path.is_dir() else parquet.read_schema(path)).names


def read_parquet(path: Path, columns: list[str] | None) -> pa.Table:
    """Read these columns, or all. A folder's names, such as `site=a`, are columns too."""
    import pyarrow.parquet as parquet

    if path.is_dir():
        return _folder_dataset(path).to_table(columns)
    with parquet.ParquetFile(path, **_TIMESTAMPS) as file:
        return file.read(columns)
