"""Measures krige against its peers. docs/benchmarks.md is the manual."""
