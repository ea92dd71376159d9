"""Small checks of what users give, shared by keywords, study files and stored files."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

from qvalidate.errors import InputError, combined, suggestion

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


def as_list(given: Any) -> list[Any]:
    """One value or several, as a list. None is no value, and a text or a mapping is one."""
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        return list(given)
    return [] if given is None else [given]


def distinct(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


def check_threshold(threshold: object) -> float:
    if not isinstance(threshold, Real) or not 0 < float(threshold) < 1:
        raise InputError(
            f"A threshold must be a risk between 0 and 1, as in 0.1 for 10%; got {threshold}."
        )
    return float(threshold)


def check_format_version(source: object, version: object, latest: int) -> None:
    """Refuse a stored file or folder whose format is not one from 1 to `latest`."""
    if not any(version in (known, str(known)) for known in range(1, latest + 1)):
        raise InputError(
            f"{source} has format_version {version!r}, and this qvalidate reads up to {latest}. "
            "Upgrade qvalidate if a later release wrote it."
        )


def parse(model: type[Model], data: Mapping[str, Any], noun: str = "option") -> Model:
    """Build a pydantic model, or raise one error with a plain sentence for each complaint."""
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as error:
        known = model.model_fields
        problems = [line for one in error.errors() for line in _sentences(one, known, noun)]
    raise combined(distinct(problems))


def _sentences(complaint: Mapping[str, Any], known: Iterable[str], noun: str) -> Iterator[str]:
    path, value = complaint["loc"], complaint["input"]
    # A single value becomes a list of one, so its position would only puzzle.
    name = ".".join(map(str, path[:-1] if path and isinstance(path[-1], int) else path))
    if isinstance(cause := complaint.get("ctx", {}).get("error"), InputError):
        yield from cause.problems
    elif complaint["type"] == "extra_forbidden":
        yield f"There is no {noun} '{name}'.{suggestion(name, known) if len(path) == 1 else ''}"
    else:
        # Only a single value is quoted, since anything larger could be people's data.
        got = f"; got {value!r}" if isinstance(value, str | int | float) else ""
        yield f"{name}: {complaint['msg'].removeprefix('Value error, ')}{got}."
