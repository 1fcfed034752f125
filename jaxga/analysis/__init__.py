"""What a search returns, and its statistics, tables and plots.

pandas, SciPy's statistics and Matplotlib are slow to load, so each is imported on first use.
"""
