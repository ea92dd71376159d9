"""Multiple imputation by chained equations."""

from qvalidate.imputation.result import Imputations
from qvalidate.imputation.table import impute
from qvalidate.imputation.typed import check_settings, impute_typed

__all__ = ["Imputations", "check_settings", "impute", "impute_typed"]
