"""Small-count protection: what is saved reveals no count of a handful of people."""

from qvalidate.report.disclosure.results import protect

__all__ = ["protect"]
