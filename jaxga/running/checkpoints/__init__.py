"""Saving runs to a file, and resuming them."""
