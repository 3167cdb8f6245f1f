"""Kernels' cases and packages' `bench.json`: timing, tuning and comparing with a baseline."""
