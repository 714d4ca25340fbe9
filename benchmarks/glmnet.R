# Fit the problem in a folder, as benchmarks/specialists.py describes.
suppressMessages(library(glmnet))
setwd(commandArgs(TRUE))
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y")
X <- matrix(read("X"), length(y))
family <- if (all(y %in% 0:1)) "binomial" else "gaussian"
glmnet.control(fdev = 0, devmax = 1) # fit every alpha
alphas <- read("alphas")
fit <- function(by, ...) by(X, y, family = family, lambda = alphas, standardize = FALSE, ...)

start <- Sys.time()
if (file.exists("folds")) {
  answer <- fit(cv.glmnet, foldid = read("folds") + 1)$cvm
} else {
  answer <- fit(glmnet, intercept = FALSE)$beta
}
seconds <- as.double(Sys.time() - start, units = "secs")
writeBin(c(seconds, as.vector(answer)), "answer")
