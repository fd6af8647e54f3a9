"""The four analyses, and the steps that they share."""
