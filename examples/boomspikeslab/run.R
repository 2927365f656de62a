# Simulates a table, and samples the model of model.toml with BoomSpikeSlab (conda-forge's r-boomspikeslab).
#
#     Rscript examples/boomspikeslab/run.R ROW_COUNT OUTPUT_DIRECTORY

suppressMessages(library(BoomSpikeSlab))
arguments <- commandArgs(trailingOnly = TRUE)
row_count <- as.integer(arguments[1])
output_directory <- arguments[2]
draw_count <- 8000
warmup_count <- 500

# The effects shrink with the standard errors, so that some PIPs are borderline at any row count.
set.seed(1)
effects <- c(5, 0, 0, 2.5, -3, 1) / sqrt(row_count)
p <- length(effects)
X <- matrix(rnorm(row_count * p), ncol = p, dimnames = list(NULL, paste0("x", 1:p)))
y <- drop(X %*% effects) + rnorm(row_count)

# The slab's precision is 1 / tau1^2, prior.df is 2a, and sigma.guess^2 is b / a.
prior <- SpikeSlabPriorDirect(numeric(p), diag(1 / 3^2, p), rep(0.4, p), sigma.guess = sqrt(1 / 2), prior.df = 4)
sample_chain <- function(chain) {
  seed <- 100003 * chain + 17  # some pairs of seeds give identical chains, which check-draws rejects
  fit <- lm.spike(y ~ 0 + X, niter = warmup_count + draw_count, prior = prior, ping = 0, seed = seed)
  tail(data.frame(chain, beta = unname(fit$beta), sigma = fit$sigma), draw_count)
}

dir.create(output_directory, showWarnings = FALSE, recursive = TRUE)
write.csv(data.frame(X, y), file.path(output_directory, "table.csv"), row.names = FALSE)
write.csv(do.call(rbind, lapply(1:4, sample_chain)), file.path(output_directory, "draws.csv"), row.names = FALSE)
cat("BoomSpikeSlab", format(packageVersion("BoomSpikeSlab")), "\n")
