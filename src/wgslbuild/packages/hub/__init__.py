"""Kernel packages in the Hugging Face Hub's format: reading, planning, verifying, building."""
