# Score and prodlim, group by group, on one completed data set.
suppressPackageStartupMessages({
  library(prodlim)
  library(riskRegression)
  library(survival)
})

# The Aalen-Johansen risk at the horizon in each stratum, from one fit.
risk_by <- function(people, stratum, horizon) {
  people <- data.frame(time = people$time, event = people$event, stratum = factor(stratum))
  several <- nlevels(people$stratum) > 1
  fit <- prodlim(if (several) Hist(time, event) ~ stratum else Hist(time, event) ~ 1, people)
  last <- fit$first.strata + fit$size.strata - 1
  figures <- Map(function(from, to) {
    at <- from - 1 + max(1, sum(fit$time[from:to] <= horizon))
    list(value = fit$cuminc[["1"]][at], se = fit$se.cuminc[["1"]][at])
  }, fit$first.strata, last)
  setNames(figures, if (several) as.character(fit$X$stratum) else levels(people$stratum))
}

measure_group <- function(people, args) {
  cases <- sum(people$event == 1)
  if (cases < 20 || !any(people$event == 2)) return(NULL)
  scores <- Score(
    list(people$risk), Hist(time, event) ~ 1, data = people, times = args$horizon, cause = 1,
    metrics = c("auc", "brier"), se.fit = TRUE, conservative = FALSE, cens.model = "km",
    null.model = FALSE, contrasts = FALSE, verbose = 0, progress.bar = NULL
  )
  bins <- min(10, cases %/% 10)
  bin <- ceiling(bins * frank(people$risk) / nrow(people))
  list(
    observed_risk = risk_by(people, 1, args$horizon)[[1]],
    expected_risk = list(value = mean(people$risk)),
    brier = list(value = scores$Brier$score$Brier, se = scores$Brier$score$se),
    # In larger groups Score's standard error is several times smaller than the bootstrap's.
    auc = c(list(value = scores$AUC$score$AUC), if (nrow(people) <= 46340) list(se = scores$AUC$score$se)),
    # With the share flagged, the risks on each side of the threshold give every confusion rate.
    ppv = if (!is.null(args$threshold)) {
      risk_by(people, people$risk >= args$threshold, args$horizon)[["TRUE"]]
    },
    deciles = risk_by(people, bin, args$horizon)
  )
}

job <- function(args) {
  people <- read_to_horizon(args$table)[, overall := "overall"]
  measurement <- timed(function() {
    groups <- list()
    for (attribute in c("overall", args$attributes)) {
      parts <- split(people[, .(time, event, risk)], people[[attribute]])
      groups[paste(attribute, names(parts), sep = "/")] <- lapply(parts, measure_group, args)
    }
    groups
  })

  answer <- list()
  for (group in names(measurement$value)) {
    figures <- measurement$value[[group]]
    for (metric in setdiff(names(figures), "deciles")) {
      answer[[paste(args$model, group, metric, sep = "/")]] <- figures[[metric]]
    }
  }
  deciles <- measurement$value[["overall/overall"]]$deciles
  answer[paste0(args$model, "/decile ", names(deciles), "/decile_risk")] <- deciles
  giving(measurement, answer)
}
