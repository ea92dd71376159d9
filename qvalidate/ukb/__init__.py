"""From a raw UK Biobank export to a cohort with the predictors and outcomes of three models."""

from qvalidate.ukb.attributes import ATTRIBUTES
from qvalidate.ukb.derivation import Derivation, derive, derive_with_summary
from qvalidate.ukb.fields import field_names
from qvalidate.ukb.options import DeriveOptions
from qvalidate.ukb.summary import Summary

__all__ = [
    "ATTRIBUTES",
    "Derivation",
    "DeriveOptions",
    "Summary",
    "derive",
    "derive_with_summary",
    "field_names",
]
