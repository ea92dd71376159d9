# The versions of R, its BLAS and the peers.
job <- function(args) {
  packages <- c("mice", "riskRegression", "prodlim", "survival", "data.table")
  versions <- lapply(setNames(nm = packages), packageDescription, fields = "Version")
  blas <- basename(extSoftVersion()[["BLAS"]])
  list(answer = c(list(R = format(getRversion()), "R's BLAS" = blas), versions))
}
