"""Audio samples to feature vectors."""
