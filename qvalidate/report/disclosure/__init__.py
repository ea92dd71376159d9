"""Small-count protection: what is saved reveals no count of a handful of people.

`protect` covers a whole result. For other tables of counts there are `safe_parts` (cells that sum
to a published total), `safe_points` (a running count) and `Ledger` (any web of sums).
"""

from qvalidate.report.disclosure.cells import WITHHELD, is_small
from qvalidate.report.disclosure.ledger import Ledger, safe_parts
from qvalidate.report.disclosure.results import protect
from qvalidate.report.disclosure.running import safe_points

__all__ = ["WITHHELD", "Ledger", "is_small", "protect", "safe_parts", "safe_points"]
