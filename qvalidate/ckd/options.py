"""The options of the kidney studies and of `predict`, for keywords and commands alike."""

from typing import Any, Literal, Self, get_args

from qvalidate import limits
from qvalidate.cohort.settings import ReadingOptions
from qvalidate.options import Options, option
from qvalidate.validation.settings import ProtectionOptions, SubgroupOptions, ValidateOptions

Classifier = Literal[
    "logistic", "random_forest", "decision_tree", "naive_bayes", "xgboost", "lightgbm"
]
Calibration = Literal["platt", "isotonic", "none"]
Ranges = Literal["tawam", "uci"]
Search = Literal["tpe", "grid", "random", "evolutionary"]
Strategy = Literal[
    "pooled", "per_group", "shared_layers", "group_predictor", "recalibrated", "logistic"
]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
# A group with fewer people, or fewer of either outcome, is given the pooled network.
MIN_GROUP, MIN_GROUP_EVENTS = 200, 20
_CORE: dict[str, Any] = ReadingOptions.declared


def _count(default: int | None, help: str, least: int, most: int, shown: str = "") -> Any:
    return option(default, help, shown=shown, bounds={"ge": least, "le": most})


def _label(default: object, help: str) -> Any:
    return option(default, help, "LABEL", accepts="str | float", before=str)


def _thresholds(*default: float) -> Any:
    check = ValidateOptions.declared["threshold"].after
    return option(
        default, "A risk at which to act.", "P", ", ".join(map(str, default)), after=check
    )


class TableOptions(Options, heading="Reading the table"):
    map: dict[str, Any] = _CORE["map"]
    recode: dict[str, dict[Any, Any]] = _CORE["recode"]
    unit: dict[str, str] = _CORE["unit"]
    sheet: str | None = _CORE["sheet"]
    encoding: str | None = _CORE["encoding"]


class StudyOptions(TableOptions, SubgroupOptions, ProtectionOptions, heading="The study"):
    where: tuple[str, ...] = _CORE["where"]
    predictor: tuple[str, ...] = option((), "Use only these predictors.")
    drop: tuple[str, ...] = option((), "Do not use this column as a predictor.")
    at_baseline: tuple[str, ...] = option((), "Confirm a predictor that looks like follow-up.")
    threshold: tuple[float, ...] = _thresholds(0.5)
    seed: int = _count(1, "The random seed.", 0, limits.MAX_CKD_SEED)
    jobs: int | None = _count(None, "Processes.", 1, 1024, "the cores, up to 8")

    def replacing(self, **changes: Any) -> Self:
        return type(self)(**dict(self) | changes)


class DetectOptions(StudyOptions, heading="The classifiers"):
    model: tuple[Classifier, ...] = option((), "A classifier to compare.", shown="all")
    positive: str | None = _label(None, "The target's value for having the outcome.")
    smote: bool = option(True, "Also run each classifier with SMOTE.")
    calibration: Calibration = option("platt", "How to recalibrate.")
    ranges: Ranges = option("tawam", "The settings to search.")
    outer_folds: int = _count(10, "Folds that measure performance.", 2, limits.MAX_CKD_FOLDS)
    inner_folds: int = _count(5, "Folds that choose the settings.", 2, limits.MAX_CKD_FOLDS)
    candidates: int | None = _count(None, "Settings to fit.", 1, limits.MAX_CKD_TRIALS, "6")
    full: bool = option(False, "Search every classifier's whole grid.")


class StratifyOptions(StudyOptions, heading="The tiers and models"):
    order: tuple[str, ...] = _label((), "Each tier in turn, from the lowest.")
    without_defining: bool = option(False, "Leave out stage, eGFR, ACR, creatinine and albumin.")
    search: tuple[Search, ...] = option((), "A search to compare. TPE always runs.", shown="all")
    baseline: tuple[str, ...] = option((), "A baseline to compare.", "NAME", "all")
    trials: int | None = _count(None, "Trials in each search.", 1, limits.MAX_CKD_TRIALS, "30")
    repeats: int | None = _count(None, "Splits to test on.", 1, limits.MAX_CKD_REPEATS, "5")
    folds: int = _count(3, "Folds that choose the settings.", 2, limits.MAX_CKD_FOLDS)
    full: bool = option(False, "100 trials and 30 repeats.")


class ProgressionOptions(StudyOptions, heading="The networks"):
    positive: str | None = _label(None, "The target's value for having the outcome.")
    source: str | None = option(None, "Scale numbers within each source.")
    strategy: Strategy = option("pooled", "The one to explain and save.")
    folds: int = _count(5, "Folds that measure performance.", 2, limits.MAX_CKD_FOLDS)
    epochs: int = _count(100, "The most passes over the data.", 1, limits.MAX_CKD_EPOCHS)
    oversample: bool = option(False, "Balance the outcome in training.")
    class_weight: float = option(
        1.0, "The weight of those with the outcome.", bounds={"gt": 0, "le": 1000}
    )
    threshold: tuple[float, ...] = _thresholds(0.2, 0.25, 0.3, 0.35, 0.4)
    seed: int = _count(42, "The random seed.", 0, limits.MAX_CKD_SEED)


class PredictOptions(TableOptions, heading="The predictions"):
    positive: str | None = _label(None, "The class whose risk to give, if not the outcome.")
    lime: bool = option(False, "Add LIME's weights beside the SHAP values.")
