"""Units: listing every shader to check, whatever its origin, and expanding it to WGSL."""
