"""What is found in a recording before any system encodes it: speech, quality, and sound that it shares with another."""
