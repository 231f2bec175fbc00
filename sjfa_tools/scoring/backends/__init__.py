"""From encoded recordings to models, tests and raw scores."""
