"""Our own files, their records, and the check that an output is current."""
