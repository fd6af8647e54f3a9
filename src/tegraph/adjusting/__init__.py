"""What the data call for: nuisance terms for `adjust`, and how far back "auto" lags reach."""
