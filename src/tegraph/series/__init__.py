"""From arrays and tables to a `TimeSeries`."""
