# The Aalen-Johansen risk with its standard error.
library(prodlim)

job <- function(args) {
  people <- setDF(read_to_horizon(args$table))
  measurement <- timed(function() prodlim(Hist(time, event) ~ 1, people))
  fit <- measurement$value
  at <- sum(fit$time <= args$horizon)
  figure <- list(value = fit$cuminc[["1"]][at], se = fit$se.cuminc[["1"]][at])
  giving(measurement, list(aalen_johansen = figure))
}
