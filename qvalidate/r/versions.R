# The versions of R and of those of `packages` that are installed, without loading them.
versions <- function(packages) {
  installed <- Filter(function(package) nzchar(system.file(package = package)), packages)
  c(
    list(R = as.character(getRversion())),
    sapply(installed, function(package) utils::packageDescription(package)$Version, simplify = FALSE)
  )
}
