"""Compiled loops: how they are declared and cached, and the vector that they compute with."""
