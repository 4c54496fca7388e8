"""Finds the one variable of a GPU driver and runtime stack that decides a bug."""
