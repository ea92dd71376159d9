# Uno's C with its standard error. concordancefit is concordance without the formula's cost.
library(survival)

job <- function(args) {
  people <- read_to_horizon(args$table)
  outcome <- Surv(people$time, people$event)
  measurement <- timed(function() {
    concordancefit(outcome, people$risk, ymax = args$horizon, timewt = "n/G2", reverse = TRUE)
  })
  fit <- measurement$value
  giving(measurement, list(c_index = list(value = fit$concordance, se = sqrt(fit$var[1]))))
}
