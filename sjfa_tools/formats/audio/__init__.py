"""Recordings: where they are, their samples, and their labelled regions."""
