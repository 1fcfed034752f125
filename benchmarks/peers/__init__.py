"""Other libraries, set up to run the same work as jaxga."""
