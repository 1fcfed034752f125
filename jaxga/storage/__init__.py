"""The checkpoint file: its bytes, the settings that it holds, and its older formats."""
