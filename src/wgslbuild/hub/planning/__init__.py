"""From a request and a device to a variant and its passes. `planner` is the way in."""
