# Fit the panel in a folder, as benchmarks/specialists.py describes.
suppressMessages(library(fixest))
arguments <- commandArgs(TRUE)
setwd(arguments[4])
setFixest_nthreads(parallel::detectCores())
read <- function(name) readBin(name, "double", file.size(name) / 8)
panel <- as.data.frame(sapply(list.files(), read, simplify = FALSE))
for (name in c("worker", "firm", "year")) panel[[name]] <- as.integer(panel[[name]])
fit <- if (arguments[2] == "poisson") fepois else feols

seconds <- c()
while (length(seconds) < 3 && sum(seconds) < 4) { # the first run is slower
  start <- Sys.time()
  model <- fit(as.formula(arguments[1]), panel, cluster = arguments[3], notes = FALSE)
  answer <- rbind(coef(model), se(model))
  seconds <- c(seconds, as.double(Sys.time() - start, units = "secs"))
}
writeBin(c(min(seconds), answer), "answer")
