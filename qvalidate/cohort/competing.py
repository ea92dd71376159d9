"""Join an outcome with a separate flag, and perhaps time, of the competing event."""

import numpy as np

from qvalidate.errors import InputError


def with_competing(
    time: np.ndarray, event: np.ndarray, flag: np.ndarray, flag_time: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return times and events in which the earlier event counts, and at a tie the outcome.

    A competing event after the outcome's own follow-up ended does not count: nobody knows whether
    the outcome came between.
    """
    own_time = flag_time is not None
    if flag_time is None:
        flag_time = time
    elif undated := np.count_nonzero((flag == 1) & np.isnan(flag_time) & (event != 1)):
        raise InputError(
            f"--competing-time is blank for {undated:,} people who have the competing event. "
            "Give each its time, or leave the option out to use the outcome's own."
        )
    if own_time:
        # A column of times to the outcome is often blank for those who never had it.
        time = np.where(np.isnan(time) & (event == 0), flag_time, time)
    tied = np.isclose(flag_time, time, rtol=1e-7, atol=0)
    competes = (flag == 1) & np.where(tied, event == 0, flag_time < time) & ~np.isnan(event)
    unknown = np.isnan(flag) & (event == 0)
    event = np.where(competes, 2, np.where(unknown, np.nan, event))
    return np.where(competes & ~tied, flag_time, time), event
