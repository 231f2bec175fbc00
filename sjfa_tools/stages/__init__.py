"""One function a command: files in, checks, the mathematics in blocks, files out."""
