"""Give a model from a file of format 1 what that format did not record."""

import numpy as np

from qvalidate.ckd.columns import usual_order
from qvalidate.ckd.model import KidneyModel
from qvalidate.ckd.networks.estimator import ProgressionModel
from qvalidate.ckd.preparation import Preparation
from qvalidate.ckd.spellings import MEASURES
from qvalidate.cohort.units import known_units


def _hba1c_from_percent(preparation: Preparation) -> None:
    """Restate the scaling in mmol/mol, so that each patient's z-score stays as it was."""
    if "hba1c" not in (numbers := list(preparation.means())):
        return
    convert = known_units(MEASURES["hba1c"])["percent"]
    at = numbers.index("hba1c")
    for mean, spread in preparation.moments_.values():
        spread[at] = convert(mean[at] + spread[at]) - convert(mean[at])
        mean[at] = convert(mean[at])
    at = preparation.origins_.index("hba1c")
    preparation.range_[:, at] = convert(preparation.range_[:, at])


def from_format_1(model: KidneyModel) -> None:
    """Complete the model in place. Each class keeps the probability that it had."""
    preparation = model.preparation_
    model.at_baseline, model.left_out_ = None, {}
    model.ranked_classes_ = model.classes_
    model.codes_ = {
        name: [0, 1]
        for name, is_number, extremes in zip(
            preparation.origins_, preparation.is_number_, preparation.range_.T, strict=True
        )
        if not is_number and name not in (*preparation.levels_, *preparation.log)
        if np.array_equal(extremes, [0, 1])
    }
    if isinstance(model, ProgressionModel):
        model.small_levels_ = None
        _hba1c_from_percent(preparation)
    if len(model.classes_) > 2:
        return
    model.positive, model.knows_outcome_ = None, True
    names = [str(label) for label in model.classes_]
    if names == sorted(names) and usual_order(names) == names[::-1]:
        # `fit` took the later label in the alphabet, such as notckd, for the outcome. A study
        # stores the same after --positive notckd, but never as objects.
        if model.classes_.dtype == object:
            model.swap_classes()
        else:
            model.knows_outcome_ = False
