"""Runs optimisers on simulated workers, keeps their runs, and compares them."""
