# The Aalen-Johansen risk of event 1 by `horizon`, for each of a list of groups.
#
# A group is a list or data frame of `time`, `event` (0 censored, 1 the outcome, 2 competing) and
# `count`, the number or total weight of the people that the row stands for.
aalen_johansen <- function(groups, horizon) {
  vapply(groups, function(group) {
    if (length(group$time) == 0) {
      return(NA_real_)
    }
    if (!any(group$event == 1)) {
      return(0)
    }
    # survfit's default would merge times that differ by less than about 1e-8.
    fit <- survival::survfit(
      survival::Surv(time, factor(event, 0:2)) ~ 1,
      data = as.data.frame(group), weights = count, se.fit = FALSE, timefix = FALSE
    )
    risk <- matrix(fit$pstate, ncol = length(fit$states))[, fit$states == "1"]
    c(0, risk)[findInterval(horizon, fit$time) + 1]
  }, numeric(1), USE.NAMES = FALSE)
}
