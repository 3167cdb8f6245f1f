"""Running the trials of cases on each engine, and judging the results."""
