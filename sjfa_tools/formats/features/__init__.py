"""Sets of features, and the record of their front end."""
