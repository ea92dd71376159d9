"""A seeded synthetic cohort with a known truth, as a tidy table or a raw UK Biobank export."""

from qvalidate.simulate.truth import Truth, cohort

__all__ = ["Truth", "cohort"]
