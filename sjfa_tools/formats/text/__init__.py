"""Text files to rows, columns and settings."""
