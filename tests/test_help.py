"""`help()` is a manual: each public name is typed and described, and its example runs."""

import doctest
import inspect
import re
from importlib.util import find_spec

import matplotlib.pyplot as plt
import pytest

import qvalidate as qv
from qvalidate import rbridge

MODULES = {
    "qv": qv,
    "qv.simulate": qv.simulate,
    "qv.ukb": qv.ukb,
    "qv.report": qv.report,
    "qv.report.figures": qv.report.figures,
    "qv.rbridge": rbridge,
}
if find_spec("xgboost"):  # Without their extra, the kidney studies cannot even be looked up.
    MODULES["qv.ckd"] = qv.ckd
PUBLIC = {
    f"{prefix}.{name}": getattr(module, name)
    for prefix, module in MODULES.items()
    for name in module.__all__
    if callable(getattr(module, name))
}
UNTYPED = ("Any", "typing.Any", "Any | None", "typing.Optional[typing.Any]")
NEEDS = {"qv.rbridge": [pytest.mark.r]}


def sections(documented):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(documented) or "", flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described(section):
    """The names that a Parameters or Attributes section describes."""
    entries = re.findall(r"^(\S.*?)(?: : .*)?\n +\S", section, re.M)
    return [name.lstrip("*") for entry in entries for name in entry.split(", ")]


def shortcomings(documented):
    found = sections(documented)
    if ">>>" not in found.get("Examples", ""):
        yield "no example"
    if inspect.isclass(documented) and issubclass(documented, Exception):
        return
    signature = inspect.signature(documented)
    for name, parameter in signature.parameters.items():
        if parameter.annotation is parameter.empty or str(parameter.annotation) in UNTYPED:
            yield f"{name} has no type"
        # The arguments of an R function, and the names of tables, cannot be listed.
        if parameter.kind is parameter.VAR_KEYWORD and documented not in (rbridge.call, qv.Result):
            yield f"**{name} hides options"
    listed = described(found.get("Parameters") or found.get("Attributes", ""))
    if unmatched := set(listed) ^ set(signature.parameters):
        yield f"the signature and the docstring differ in {sorted(unmatched)}"
    returns_nothing = inspect.isclass(documented) or signature.return_annotation in (None, "None")
    if not returns_nothing and "Returns" not in found:
        yield "no Returns"


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_typed_and_described(name):
    assert list(shortcomings(PUBLIC[name])) == []


def test_poor_help_is_noticed():
    def poor(table: "Any", size, **options: int) -> int:  # noqa: F821
        """Do something.

        Parameters
        ----------
        table, rows : DataFrame
            The data.
        """

    assert list(shortcomings(poor)) == [
        "no example",
        "table has no type",
        "size has no type",
        "**options hides options",
        "the signature and the docstring differ in ['options', 'rows', 'size']",
        "no Returns",
    ]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=NEEDS.get(n.rpartition(".")[0], ())) for n in PUBLIC]
)
@pytest.mark.slow
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    plt.close("all")
    assert attempted
    assert not failed
