"""Evaluating a package at one size, while noting how each result follows from the size."""
