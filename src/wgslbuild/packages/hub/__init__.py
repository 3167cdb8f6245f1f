"""The Hugging Face Hub's package format: its template language, manifest and planner."""
