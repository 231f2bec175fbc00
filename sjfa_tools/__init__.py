"""Speaker verification with joint factor analysis."""

__version__ = "0.7.0"
