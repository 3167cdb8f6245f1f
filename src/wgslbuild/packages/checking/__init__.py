"""Checking a package: what its cases reach, and whether the shaders fit their passes."""
