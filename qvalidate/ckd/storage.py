"""Save and load fitted models. The file is a skops archive, so loading runs no code from it."""

import json
import zipfile
from importlib.metadata import version
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from qvalidate import __version__
from qvalidate.checks import check_format_version
from qvalidate.ckd.model import KidneyModel
from qvalidate.ckd.upgrade import from_format_1
from qvalidate.errors import InputError
from qvalidate.output import StrPath, atomic_file, expanded

FORMAT_VERSION = 2
_HEADER = "qvalidate.json"
_MAX_UNPACKED_BYTES = 2 << 30

# Beyond skops's own list, a file may name these types and no others. They are part of the format.
_TRUSTED = [
    "qvalidate.ckd.detection.estimator.Detector",
    "qvalidate.ckd.networks.estimator.ProgressionModel",
    "qvalidate.ckd.networks.network.Network",
    "qvalidate.ckd.preparation.Preparation",
    "qvalidate.ckd.tiers.estimator.Stratifier",
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.tree._tree.Tree",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
]


def save_model(model: KidneyModel, path: StrPath) -> None:
    """Write a fitted model. It may hold patients' rows, so keep it as safe as the data.

    Parameters
    ----------
    model : Detector, Stratifier or ProgressionModel
        A fitted model, such as a study's `model`.
    path : path
        The file, a skops archive. It appears whole or not at all.

    Examples
    --------
    >>> from qvalidate import ckd
    >>> people = ckd.synthetic.detection(200)
    >>> model = ckd.Detector("logistic", folds=2).fit(people[["age", "egfr"]], people["ckd"])
    >>> ckd.save_model(model, "model.skops")
    """
    import skops.io

    check_is_fitted(model)
    header = {
        "format_version": FORMAT_VERSION,
        "qvalidate": __version__,
        "scikit-learn": version("scikit-learn"),
    }
    with atomic_file(path) as scratch:
        skops.io.dump(model, scratch, compression=zipfile.ZIP_DEFLATED)
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(_HEADER, json.dumps(header))


def _checked_format(path: Path) -> int:
    """The file's format_version, if this installation can read it."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the file that --save-model wrote.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError("too large")
            header = json.loads(archive.read(_HEADER))
        format_version = header["format_version"]
        written_with = header.get("scikit-learn", "").split(".")[:2]
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is not a model that --save-model wrote, or is damaged.") from None
    check_format_version(path, format_version, FORMAT_VERSION)
    if written_with != version("scikit-learn").split(".")[:2]:
        raise InputError(
            f"{path} was fitted with scikit-learn {'.'.join(written_with)}, and another release "
            "may predict differently from it. Install that release, or fit the model again."
        )
    return int(format_version)


def load_model(path: StrPath) -> KidneyModel:
    """Read a model that `save_model` wrote. A file that names any other type is refused.

    Parameters
    ----------
    path : path
        A file from this release of qvalidate or any earlier one.

    Returns
    -------
    Detector, Stratifier or ProgressionModel
        The fitted model.

    Raises
    ------
    InputError
        If the file is damaged, or was fitted with another release of scikit-learn.

    Examples
    --------
    >>> from qvalidate import ckd
    >>> people = ckd.synthetic.detection(200)
    >>> model = ckd.Detector("logistic", folds=2).fit(people[["age", "egfr"]], people["ckd"])
    >>> ckd.save_model(model, "model.skops")
    >>> ckd.load_model("model.skops").model
    'logistic'
    """
    path = expanded(path)
    format_version = _checked_format(path)
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    try:
        model = skops.io.load(path, trusted=_TRUSTED)
    except UntrustedTypesFoundException:
        raise InputError(f"{path} holds objects that no qvalidate model has. Not loaded.") from None
    except Exception as error:  # Each library that rebuilds a part has its own errors.
        raise InputError(f"{path} is damaged. Copy it again, or fit the model again.") from error
    if not isinstance(model, KidneyModel):
        raise InputError(f"{path} does not hold a kidney model.")
    if format_version == 1:
        from_format_1(model)
    return model
