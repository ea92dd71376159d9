# One data set imputed by mice's default methods. Set-up and iterations are timed apart.
suppressPackageStartupMessages({
  library(mice)
  library(survival)
})

nelson_aalen <- function(time, happened) {
  fit <- survfit(Surv(time, happened) ~ 1, se.fit = FALSE, timefix = FALSE)
  fit$cumhaz[findInterval(time, fit$time)]
}

# Ethnicity and ethnic group overlap. Left to its own screening, mice keeps a redundant dummy and
# its draws are biased.
independent_columns <- function(table) {
  x <- model.matrix(~ ., Filter(function(column) uniqueN(column) > 1, table))[, -1]
  decomposed <- qr(cor(x), tol = 1e-8)
  data.frame(x[, decomposed$pivot[seq_len(decomposed$rank)]], row.names = NULL)
}

job <- function(args) {
  people <- fread(args$table, stringsAsFactors = TRUE, na.strings = "", data.table = FALSE)
  incomplete <- names(Filter(anyNA, people))
  model <- people[incomplete]
  # As a factor, a flag with gaps gets logistic regression.
  flags <- names(Filter(function(x) all(x %in% c(0, 1, NA)), model))
  model[flags] <- lapply(model[flags], factor)
  others <- setdiff(names(people), c(incomplete, "time", "event"))
  model <- cbind(model, independent_columns(people[others]))

  set_up <- timed(function() {
    for (cause in 1:2) {
      model[[paste0("event", cause)]] <- as.numeric(people$event == cause)
      model[[paste0("hazard", cause)]] <- nelson_aalen(people$time, people$event == cause)
    }
    mice(model, m = 1, maxit = 0, seed = 1)
  })
  chain <- once(function() mice.mids(set_up$value, maxit = args$iterations, printFlag = FALSE))

  people[incomplete] <- complete(chain$value)[incomplete]
  stopifnot(!anyNA(people))
  fwrite(people, args$out)
  giving(chain, list(set_up = set_up[c("seconds", "cpu_seconds")]))
}
