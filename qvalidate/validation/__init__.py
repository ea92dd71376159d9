"""Validate models on a cohort: eligibility, imputation, every metric by subgroup, and pooling."""

import lazy_loader

# The names are in __init__.pyi, so that the command can import the options without pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
