# Fit the problem in a folder, as benchmarks/specialists.py describes.
suppressMessages(library(quantreg))
arguments <- commandArgs(TRUE)
setwd(arguments[3])
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y")
X <- cbind(1, matrix(read("X"), length(y)))
set.seed(0) # pfn draws a sample
fit <- function() rq.fit(X, y, as.double(arguments[2]), arguments[1])$coefficients

seconds <- Inf
for (run in 1:3) { # the first is slower, while R's heap grows
  start <- Sys.time()
  answer <- suppressWarnings(fit())
  seconds <- min(seconds, as.double(Sys.time() - start, units = "secs"))
}
writeBin(c(seconds, as.vector(answer)), "answer")
