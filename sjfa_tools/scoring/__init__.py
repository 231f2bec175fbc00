"""Likelihood ratios, SVMs and score normalisation."""
