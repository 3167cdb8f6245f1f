"""The WGSL front end: entry points and reflection. Dawn remains the judge of validity."""
