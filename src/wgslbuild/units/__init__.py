"""Read: from plain files, templates and the registry to kernels of normalised WGSL."""
