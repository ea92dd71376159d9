# One data set imputed by mice, with the imputed values of every iteration.
#
# `data` has numbers and factors. `predictors` names, for each column to impute and in the order
# of imputation, the columns that predict it. `applies` gives, for a column that does not apply to
# everyone, the people to whom it does: the others are NA, and are held at 0 or the first level.
#
# Returns `values`, for each column a matrix of its gaps by iterations (a factor gives its codes),
# and `events`, the predictors that mice removed.
impute_with_mice <- function(data, predictors, applies = list(), iterations = 5, seed = 1) {
  targets <- names(predictors)
  data <- data[union(targets, names(data))]
  post <- setNames(character(0), character(0))
  for (target in names(applies)) {
    data[[paste0(target, "applies")]] <- applies[[target]]
    post[target] <- "imp[[j]][!data[[paste0(j, 'applies')]][where[, j]], i] <-
      if (is.factor(data[[j]])) levels(data[[j]])[1] else 0"
  }
  columns <- names(data)
  uses <- matrix(0, length(columns), length(columns), dimnames = list(columns, columns))
  events <- NULL
  for (target in targets) {
    complete <- setdiff(predictors[[target]], targets)
    dropped <- redundant_columns(data[!is.na(data[[target]]), complete, drop = FALSE])
    uses[target, setdiff(predictors[[target]], dropped)] <- 1
    if (length(dropped)) events <- rbind(events, data.frame(dep = target, out = toString(dropped)))
  }
  after <- setNames(character(length(columns)), columns)
  after[names(post)] <- post

  # mice's first screening would leave a collinear column with its gaps. The screening before
  # each fit stays on.
  state <- mice::mice(
    data, m = 1, maxit = 0, predictorMatrix = uses, post = after,
    defaultMethod = c("pmm", "logreg", "polyreg", "polyreg"), seed = seed,
    remove.collinear = FALSE, remove.constant = FALSE
  )
  values <- lapply(state$imp[targets], function(gaps) matrix(NA_real_, nrow(gaps), iterations))
  for (iteration in seq_len(iterations)) {
    state <- suppressWarnings(
      mice::mice.mids(state, maxit = 1, printFlag = FALSE, nnet.MaxNWts = 1e6)
    )
    events <- unique(rbind(events, state$loggedEvents[c("dep", "out")]))
    for (target in targets) values[[target]][, iteration] <- as.numeric(state$imp[[target]][[1]])
  }
  list(values = values, events = events)
}

# The columns that are constant, or follow from earlier ones. mice's own screening can miss one
# among overlapping sets of indicators, and its draws are then biased.
redundant_columns <- function(columns) {
  decomposed <- qr(cbind(1, as.matrix(columns)))
  names(columns)[decomposed$pivot[-seq_len(decomposed$rank)] - 1]
}
