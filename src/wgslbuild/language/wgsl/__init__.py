"""The WGSL front end: parsing, typing and reflection. Whether a shader is valid is up to Dawn."""
