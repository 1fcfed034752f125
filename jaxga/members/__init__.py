"""Members of a population, their scores, and their diversity."""
