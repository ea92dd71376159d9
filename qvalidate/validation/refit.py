"""Paired comparisons with a model that was refitted to the same people.

Influence values treat cross-validated risks as fixed. A refit moves the level and spread of the
risks by as much as the sampling error, so differences in calibration, and in who is flagged, get
no test. Near a good fit it barely moves accuracy, ranking or net benefit. There the variance gains
the square of the optimism: the apparent difference minus the cross-validated one.
"""

import numpy as np

from qvalidate.metrics.catalogue import METRICS
from qvalidate.metrics.measure import Measures

NO_TEST = "no test: this difference depends on the chance error of the refit"


def allow_for_refit(validated: Measures, apparent: Measures) -> None:
    """Amend the comparisons in `validated`, given the refitted models' `apparent` measures."""
    keys = validated.keys.get("comparison", [])
    rows = [validated.keys["metrics"].index(key) for key in keys]
    tested = np.array([METRICS[name].outlasts_refit for name, _ in keys])
    optimism = {
        model: (block["value"] - validated.blocks[table, model]["value"])[rows]
        for (table, model), block in apparent.blocks.items()
        if table == "metrics"
    }
    for (table, pair), block in validated.blocks.items():
        if table == "comparison" and optimism.keys() & pair:
            first, second = (optimism.get(model, 0.0) for model in pair)
            block["variance"] = np.where(tested, block["variance"] + (first - second) ** 2, np.nan)
            block["note"] = np.where(tested | (block["note"] != ""), block["note"], NO_TEST)
