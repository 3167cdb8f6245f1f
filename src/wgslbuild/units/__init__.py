"""Units: every shader that there is to check, whatever it comes from, and its WGSL."""
