# Times one job with collapse, for jobs.py.
#
# Usage: Rscript collapse.R TABLE CODE REPEATS SECONDS THREADS
# TABLE is an Arrow stream, and CODE an expression of its columns that gives a list of results. This
# prints the median seconds, and then a line with each result's count and sum.
suppressPackageStartupMessages(library(collapse))

arguments <- commandArgs(trailingOnly = TRUE)
data <- as.data.frame(nanoarrow::read_nanoarrow(arguments[1]))
code <- str2lang(arguments[2])
repeats <- as.integer(arguments[3])
budget <- as.numeric(arguments[4])

# Its best case: groups needn't be sorted, and the tables have no missing values.
set_collapse(sort = FALSE, na.rm = FALSE, nthreads = as.integer(arguments[5]))

# Unless groups lie together, flag needs each row's number within its group.
lag_by <- function(values, keys) {
  groups <- qG(keys, sort = FALSE, na.exclude = FALSE)
  flag(values, g = groups, t = fcumsum(alloc(1L, length(values)), groups))
}

largest <- function(values, keys, n) {
  rows <- qDF(list(values = values, keys = keys))
  fslicev(rows, "keys", n = n, how = "max", order.by = "values")$values
}

min_rank <- function(values) {
  order <- radixorder(values, starts = TRUE, group.sizes = TRUE)
  ranks <- integer(length(values))
  ranks[order] <- rep.int(attr(order, "starts"), attr(order, "group.sizes"))
  ranks
}

times <- c()
while (length(times) < repeats && sum(times) < budget) {
  results <- NULL
  invisible(gc())
  start <- Sys.time()
  results <- eval(code, data)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}

cat(sort(times)[ceiling(length(times) / 2)], "\n")
for (result in results) {
  cat(sprintf("%d %.17g\n", sum(!is.na(result)), sum(as.numeric(result), na.rm = TRUE)))
}
