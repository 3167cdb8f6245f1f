"""Reading cases from Python files, JSON files and packages, and making their trials."""
