"""The graph: read, render, normalise, digest, reflect, validate and emit, as one build."""
