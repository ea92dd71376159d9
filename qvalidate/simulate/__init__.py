"""A seeded synthetic cohort with a known truth, as a tidy table or a raw UK Biobank export."""

from qvalidate.simulate.layouts import LAYOUTS
from qvalidate.simulate.truth import Truth, cohort
from qvalidate.simulate.writing import write

__all__ = ["LAYOUTS", "Truth", "cohort", "write"]
