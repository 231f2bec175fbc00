"""Each stage timed beside its peers."""
