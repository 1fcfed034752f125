"""What every layer stands on: immutable pytrees, checks of settings, and fast random numbers."""
