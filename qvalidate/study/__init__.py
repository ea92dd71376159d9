"""Many validations from one study file: checked first, shared out, resumable, and compared."""

from qvalidate.study.outcome import JobOutcome, StudyResult
from qvalidate.study.run import run_study

__all__ = ["JobOutcome", "StudyResult", "run_study"]
