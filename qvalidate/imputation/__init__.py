"""Multiple imputation by chained equations."""

from qvalidate.imputation.deployed import best_guesses
from qvalidate.imputation.result import Imputations
from qvalidate.imputation.table import impute
from qvalidate.imputation.typed import check_settings, impute_in_turn

__all__ = ["Imputations", "best_guesses", "check_settings", "impute", "impute_in_turn"]
