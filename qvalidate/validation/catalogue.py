"""Every metric's name, label and scale, and which contrasts it takes."""

from dataclasses import dataclass
from typing import Literal

from qvalidate.estimators.scales import (
    CONCORDANCE,
    DISTANCE,
    IDENTITY,
    RATE,
    RATIO,
    RISK,
    STUDENT,
    UP_TO_ONE,
    Scale,
    benefit_scales,
    counted_either_way,
)


@dataclass(frozen=True)
class Metric:
    """`parity` is how groups are contrasted. `paired` says that two models can be compared."""

    label: str
    scale: Scale
    parity: Literal["ratio", "difference"] | None = "difference"
    paired: bool = True


METRICS = {
    "observed_risk": Metric("Observed risk", RISK, paired=False),
    "aalen_johansen_risk": Metric("Aalen-Johansen risk", RISK, None, paired=False),
    "weighted_km_risk": Metric("Weighted Kaplan-Meier risk", RISK, None, paired=False),
    "naive_km_risk": Metric("Naive Kaplan-Meier risk", RISK, None, paired=False),
    "expected_risk": Metric("Expected risk", RATE),
    "predicted_minus_observed": Metric(
        "Predicted minus observed risk", counted_either_way(1.0), paired=False
    ),
    "oe_ratio": Metric("Observed/expected ratio", RATIO, "ratio"),
    "calibration_intercept": Metric("Calibration intercept", STUDENT),
    "calibration_slope": Metric("Calibration slope", STUDENT),
    "ici": Metric("Integrated calibration index (ICI)", DISTANCE, paired=False),
    "ici_expected": Metric("ICI under perfect calibration", IDENTITY, None, paired=False),
    "ece": Metric("Expected calibration error (ECE)", DISTANCE, paired=False),
    "ece_expected": Metric("ECE under perfect calibration", IDENTITY, None, paired=False),
    "brier": Metric("Brier score", RATE),
    "scaled_brier": Metric("Scaled Brier score", UP_TO_ONE),
    "auc": Metric("AUC", CONCORDANCE),
    "c_index": Metric("C-index", CONCORDANCE),
    "harrell_c": Metric("Harrell's C", CONCORDANCE),
    "royston_d": Metric("Royston's D", STUDENT),
    "royston_r2": Metric("Royston's R²", CONCORDANCE),
    "tp": Metric("True positives", RISK, None, paired=False),
    "fp": Metric("False positives", RISK, None, paired=False),
    "fn": Metric("False negatives", RISK, None, paired=False),
    "tn": Metric("True negatives", RISK, None, paired=False),
    "tpr": Metric("Sensitivity", RATE, "ratio"),
    "fnr": Metric("False negative rate", RATE, "ratio"),
    "fpr": Metric("False positive rate", RATE, "ratio"),
    "tnr": Metric("Specificity", RATE, "ratio"),
    "ppv": Metric("Positive predictive value", RATE, "ratio"),
    "npv": Metric("Negative predictive value", RATE, "ratio"),
    "flagged": Metric("Share flagged", RATE, "ratio"),
    "accuracy": Metric("Accuracy", RATE),
    "f1": Metric("F1 score", RATE),
    "net_benefit": Metric("Net benefit", IDENTITY),
    "net_benefit_treat_all": Metric("Net benefit of treating all", IDENTITY, None, paired=False),
    "interventions_avoided": Metric("Interventions avoided", IDENTITY),
}


def scale_of(name: str, threshold: float | None) -> Scale:
    """A metric's scale. Those of net benefit depend on the threshold."""
    return (benefit_scales(threshold) if threshold else {}).get(name, METRICS[name].scale)


def paired_scale_of(name: str, threshold: float | None) -> Scale:
    """The scale of a difference between models.

    At a threshold it counts the people on whom they disagree, who may move it either way.
    """
    if not threshold:
        return STUDENT
    return counted_either_way(max(scale_of(name, threshold).steps or (1.0,)))
