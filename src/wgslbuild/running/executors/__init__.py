"""Running a program on Dawn, naga or the simulator, each in a child process."""
