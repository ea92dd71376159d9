"""Saving and presenting results: small-count protection, tables, figures and the HTML report."""

import lazy_loader

# The names are in __init__.pyi. Loading them on first use keeps matplotlib out until it draws.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
