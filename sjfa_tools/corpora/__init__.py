"""A module a corpus: each makes data folders."""
