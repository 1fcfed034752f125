"""What the defaults find at equal evaluations, beside the peers."""
