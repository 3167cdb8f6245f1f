"""Hub packages on disk: loading a folder, planning its cases, and the files to publish."""
