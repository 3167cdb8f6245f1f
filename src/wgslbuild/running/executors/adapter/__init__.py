"""Running a program on a real device, through Dawn or wgpu."""
