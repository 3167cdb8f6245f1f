"""The Python files that give ordinary kernels their cases: `cases` in a `[kernel.NAME]` table."""
