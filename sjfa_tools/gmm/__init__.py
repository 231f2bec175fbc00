"""The diagonal Gaussian mixture, its statistics and its training.

Shapes in this package and those above it: G Gaussians, D columns, T frames, R factors, B recordings or speakers.
"""
