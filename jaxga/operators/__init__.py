"""The parts that a GA is built from, one role to a file."""
