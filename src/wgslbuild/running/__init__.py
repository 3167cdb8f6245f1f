"""Running kernels on an adapter or the simulator, for `test`, `bench`, `run` and pytest."""
