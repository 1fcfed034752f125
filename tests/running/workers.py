"""Objectives that another process can import."""

import os


def fragile(solution):
    if solution["n"] == 7:
        raise KeyError(f"seven, in process {os.getpid()}")
    return (solution["n"] - 3) ** 2 + len(solution["word"])


def at_least_five(solution):
    return 5 - solution["n"]
