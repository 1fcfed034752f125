"""Runs of a JAX objective, as compiled programs on cores and devices."""
