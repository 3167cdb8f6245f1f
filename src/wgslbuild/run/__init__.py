"""Run: kernels on a real adapter, for `test`, `bench` and the pytest fixture."""
