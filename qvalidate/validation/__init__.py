"""Validate models on a cohort: eligibility, imputation, every metric by subgroup, and pooling."""

from qvalidate.validation.api import validate
from qvalidate.validation.recalibrated import recalibrate
from qvalidate.validation.result import Result
from qvalidate.validation.settings import Settings

__all__ = ["Result", "Settings", "recalibrate", "validate"]
