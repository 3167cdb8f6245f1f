"""The languages that shaders are written in: WGSL, and the dialects that expand to it."""
