"""From samples to what a back end scores: statistics under a UBM, or a vector."""
