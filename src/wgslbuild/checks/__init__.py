"""Check: from reflection and the engines' verdicts to diagnostics."""
