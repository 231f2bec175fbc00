"""Our own binary files, each with a record of what made it."""
