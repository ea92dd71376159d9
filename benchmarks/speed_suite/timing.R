# Run one R job for processes.r, under the rules of timing.py:  Rscript timing.R JOB.R MESSAGE.json
#
# JOB.R defines job(args), which returns seconds, cpu_seconds and perhaps an answer.
suppressPackageStartupMessages(library(data.table))
setDTthreads(0)  # Every core; the default is half.

files <- commandArgs(trailingOnly = TRUE)
args <- jsonlite::fromJSON(files[2])

once <- function(call) {
  gc()
  cpu <- sum(proc.time()[1:2])
  wall <- Sys.time()
  value <- call()
  seconds <- as.numeric(Sys.time() - wall, units = "secs")
  list(seconds = seconds, cpu_seconds = sum(proc.time()[1:2]) - cpu, value = value)
}

timed <- function(call) {
  best <- once(call)
  if (best$seconds >= args$quick_seconds) return(best)
  for (attempt in seq_len(args$repeats)) {
    again <- once(call)
    if (attempt == 1 || again$seconds < best$seconds) best <- again
  }
  best
}

giving <- function(measurement, answer = setNames(list(), character())) {
  c(measurement[c("seconds", "cpu_seconds")], list(answer = answer))
}

# Times past the horizon change no estimate, and the peers are quicker without them.
read_to_horizon <- function(file) {
  fread(file)[time > args$horizon, `:=`(time = args$horizon + 0.001, event = 0)][]
}

source(files[1])
jsonlite::write_json(job(args), files[2], auto_unbox = TRUE, digits = NA, na = "null")
