"""The host's side of a run: budgets, compiled chunks of generations, threads."""
