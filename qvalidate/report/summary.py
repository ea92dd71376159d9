"""A result in a few lines, for a terminal or a notebook."""

from qvalidate.validation.result import Result


def as_text(result: Result) -> str:
    return "\n".join(model["title"] for model in result.run["models"])
