# Fit the problem in a folder, as benchmarks/specialists.py describes.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
setwd(arguments[2])
read <- function(name) readBin(name, "double", file.size(name) / 8)
table <- data.frame(sapply(list.files(), read))
smooths <- sprintf("s(%s, bs = 'cr', k = 20)", setdiff(names(table), "y"))
fit <- function() {
  bam(reformulate(smooths, "y"), arguments[1], table, discrete = TRUE, nthreads = 2)
}

seconds <- Inf
for (run in 1:2) { # the first is slower, while R's heap grows
  start <- Sys.time()
  model <- fit()
  seconds <- min(seconds, as.double(Sys.time() - start, units = "secs"))
}
writeBin(c(seconds, as.vector(model$linear.predictors)), "answer")
