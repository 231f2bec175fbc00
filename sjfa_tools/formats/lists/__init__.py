"""Who speaks where, which trials there are, and what they scored."""
