"""Transfer entropy, connectivity, key drivers and comparisons."""
