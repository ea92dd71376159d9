"""Every table and column that protection knows about. Anything else is withheld whole."""

_GROUP = "model horizon attribute group"
_DECISIONS = (
    "lower upper interventions_avoided_lower interventions_avoided_upper flagged_n flagged_events"
)
_MOMENTS = "mean sd q1 median q3"

# Columns that say what a row is about, or hold nothing that counts people.
_OPEN = {
    "metrics": f"{_GROUP} metric threshold",
    "parity": f"{_GROUP} reference metric threshold",
    "heterogeneity": "model horizon attribute metric threshold groups",
    "comparison": f"{_GROUP} versus metric threshold",
    "calibration": f"{_GROUP} bin",
    "calibration_curves": f"{_GROUP} risk",
    "decision_curves": f"{_GROUP} threshold",
    "recalibration": f"{_GROUP} link",
    "groups": f"{_GROUP} reference",
    "agreement": f"{_GROUP} agrees r_agrees",
    "incidence": "model horizon time",
    "censoring_model": "model horizon term",
    "cautions": "model attribute group kind text",
    "censoring_check": "model horizon metric estimate se lower upper p_value",
    "flow": "model step reason",
    "adjustments": "model adjustment",
    "baseline": "model variable label kind level derivation",
    "imputation_traces": "model variable level imputation iteration",
    "imputation_summary": "model variable level source",
    "imputation_set_aside": "model variable predictor reason",
}

# Columns that are withheld together, by table and by the name of that part of a row.
_GUARDED = {
    ("metrics", "values"): "estimate se lower upper fmi",
    ("metrics", "n"): "n",
    ("metrics", "events"): "events few_events",
    ("parity", "values"): "ratio lower upper within_band verdict difference difference_lower "
    "difference_upper p_value p_adjusted",
    ("heterogeneity", "values"): "q p_value",
    ("heterogeneity", "adjusted"): "p_adjusted",
    ("comparison", "values"): "difference lower upper p_value se",
    ("comparison", "n"): "n",
    ("comparison", "events"): "events",
    ("calibration", "values"): "observed lower upper se",
    ("calibration", "n"): "n share expected",
    ("calibration", "events"): "events",
    ("calibration_curves", "values"): "observed lower upper",
    ("decision_curves", "exact"): _DECISIONS,
    ("decision_curves", "benefit"): "net_benefit",
    ("decision_curves", "avoided"): "interventions_avoided",
    ("decision_curves", "treat_all"): "treat_all treat_all_lower treat_all_upper",
    ("recalibration", "values"): "intercept intercept_lower intercept_upper slope slope_lower "
    "slope_upper",
    ("groups", "n"): "n",
    ("groups", "events"): "events",
    ("groups", "competing"): "competing",
    ("groups", "censored"): "censored",
    ("groups", "weights"): "max_weight effective_n",
    ("agreement", "values"): "aalen_johansen weighted_km difference r_survfit r_difference",
    # incidence.py empties these itself.
    ("incidence", "thinned"): "aalen_johansen weighted_km naive_km events competing censored "
    "at_risk",
    ("censoring_model", "values"): "log_hazard_ratio",
    ("flow", "matching"): "matching",
    ("flow", "excluded"): "excluded",
    ("flow", "remaining"): "remaining",
    ("adjustments", "n"): "n",
    ("baseline", "n"): "n",
    ("baseline", "missing"): "missing",
    ("baseline", "before"): "before before_sd median q1 q3",
    ("baseline", "after"): "after after_sd",
    ("imputation_traces", "values"): "n mean sd",
    ("imputation_summary", "n"): "n",
    ("imputation_summary", "values"): f"count share {_MOMENTS}",
}
GUARDED = {part: columns.split() for part, columns in _GUARDED.items()}

# Where a row is rounded: the columns that keep some decimals, and those that keep two digits.
ROUNDING = {
    "metrics": (["estimate", "lower", "upper"], ["se", "fmi"]),
    "parity": (
        ["ratio", "lower", "upper", "difference", "difference_lower", "difference_upper"],
        ["p_value", "p_adjusted"],
    ),
    "heterogeneity": (["q"], ["q", "p_value", "p_adjusted"]),
    "comparison": (["difference", "lower", "upper"], ["se", "p_value"]),
    "baseline": (["before", "before_sd", "after", "after_sd"], []),
    "imputation_summary": (["mean", "sd"], []),
}


def known_columns(table: str) -> set[str]:
    guarded = (columns for (name, _), columns in GUARDED.items() if name == table)
    return {"note", *_OPEN.get(table, "").split()}.union(*guarded)
