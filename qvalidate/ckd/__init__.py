"""Three kidney-disease studies: detection, four-tier risk, and progression by group.

The studies, their estimators and saved models need the `ckd` extra. The formulas, the endpoint
and the synthetic examples do not.
"""

from typing import Any

import lazy_loader

from qvalidate.errors import require_extra

_EXTRA = (
    "sklearn",
    "xgboost",
    "lightgbm",
    "catboost",
    "imblearn",
    "optuna",
    "shap",
    "lime",
    "skops",
)
_CORE_ONLY = {"egfr_2021", "kdigo_tier", "harmonise", "progression_endpoint", "synthetic"}

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ and name not in _CORE_ONLY:
        require_extra("ckd", *_EXTRA)
    return _load(name)
