"""Validate clinical risk models on a cohort: calibration, discrimination, utility and fairness."""

import lazy_loader

__version__ = "0.1.0"

# The names are in __init__.pyi. Loading them on first use keeps `qvalidate --help` quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
