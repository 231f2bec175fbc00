"""Folders of features, with the record of their front end."""
