"""Choosing a variant and its passes for a request on a device. Start reading at `planner`."""
