"""Every metric's name, label and scale, and which contrasts it takes."""

from dataclasses import dataclass
from typing import Literal

from qvalidate.estimators.scales import DISTANCE, IDENTITY, RATE, RATIO, RISK, UP_TO_ONE, Scale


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
    "predicted_minus_observed": Metric("Predicted minus observed risk", IDENTITY, paired=False),
    "oe_ratio": Metric("Observed/expected ratio", RATIO, "ratio"),
    "calibration_intercept": Metric("Calibration intercept", IDENTITY),
    "calibration_slope": Metric("Calibration slope", IDENTITY),
    "ici": Metric("Integrated calibration index (ICI)", DISTANCE, paired=False),
    "ici_expected": Metric("ICI under perfect calibration", IDENTITY, None, paired=False),
    "ece": Metric("Expected calibration error (ECE)", DISTANCE, paired=False),
    "ece_expected": Metric("ECE under perfect calibration", IDENTITY, None, paired=False),
    "brier": Metric("Brier score", RATE),
    "scaled_brier": Metric("Scaled Brier score", UP_TO_ONE),
    "auc": Metric("AUC", RATE),
    "c_index": Metric("C-index", RATE),
    "harrell_c": Metric("Harrell's C", RATE),
    "royston_d": Metric("Royston's D", IDENTITY),
    "royston_r2": Metric("Royston's R²", RATE),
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
