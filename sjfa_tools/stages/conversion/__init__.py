"""The work of `convert`, a module for each kind of contents. Each has a function for each way out."""
