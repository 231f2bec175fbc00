"""Speaker verification with joint factor analysis."""

__version__ = "0.6.0"
