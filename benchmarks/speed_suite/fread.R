# Read the cohort.
job <- function(args) giving(timed(function() fread(args$cohort, stringsAsFactors = TRUE)))
