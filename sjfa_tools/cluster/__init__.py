"""Slurm and local processes, through submitit."""
