"""The pure generation, and the state that it hands on."""
