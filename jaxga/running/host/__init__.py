"""Runs whose values come from Python."""
