"""Writing results, and the saved form of a graph."""
