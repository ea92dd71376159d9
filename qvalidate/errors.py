"""The errors that qvalidate raises on purpose. The command prints them and exits with status 2."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec

_BULLET = "\n  - "


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, and never a participant.

    It is a ValueError. `problems` lists each problem, where one error names several.

    Examples
    --------
    >>> import qvalidate as qv
    >>> try:
    ...     qv.read_table("absent.csv")
    ... except qv.InputError as error:
    ...     print(error.problems)
    ['There is no file absent.csv.']
    """

    @property
    def problems(self) -> list[str]:
        """Each problem that the message lists."""
        heading, *listed = str(self).split(_BULLET)
        return listed or [heading]


class NotEstimableError(InputError):
    """The data hold too little to estimate the quantity. It is an InputError.

    `validate` raises it when too few of the cohort are followed to the horizon. For one
    group or metric it leaves the estimate empty instead, with the reason in `note`.

    Examples
    --------
    >>> import qvalidate as qv
    >>> years = [0.05 * step for step in range(1, 61)] + [6]  # one person reaches 5
    >>> cohort = {"t": years, "e": [0, 0, 1, 0] * 15 + [0], "p": [0.3] * 61}
    >>> try:
    ...     qv.validate(cohort, risk="p", time="t", event="e", horizon=5, r_check=False)
    ... except qv.NotEstimableError:
    ...     print("Choose an earlier horizon.")
    Choose an earlier horizon.
    """


class Refusal(InputError):
    """Input that is far more likely a mistake than real: the evidence, and each way out."""

    def __init__(self, evidence: str, ways_out: Mapping[str, str] | None = None) -> None:
        self.evidence = evidence
        # An option ends its line, so that no full stop is pasted with it.
        lines = [f"\n      {case}: {option}" for case, option in (ways_out or {}).items()]
        super().__init__(evidence + "".join(lines))


def hint(option: str, value: object) -> str:
    """An option as it has to be typed in a shell."""
    return f"--{option} {shlex.quote(str(value))}"


def combined(problems: Sequence[str]) -> InputError:
    """One error that lists every problem."""
    heading = [f"{len(problems)} problems:"] if len(problems) > 1 else []
    return InputError(_BULLET.join([*heading, *problems]))


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one error that lists every problem, if there is any."""
    if problems:
        raise combined(problems)


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Add an InputError's problems to the list and carry on, so that one error can name all."""
    try:
        yield
    except InputError as error:
        problems += error.problems


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the nearest known word, or nothing."""
    matches = get_close_matches(word, list(known), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""


def require_extra(extra: str, *modules: str) -> None:
    """Say how to install an extra if any of its modules is absent."""
    if absent := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"This needs {', '.join(absent)}, from qvalidate's '{extra}' extra. "
            f'Install it from the qvalidate folder with: pip install ".[{extra}]"'
        )
