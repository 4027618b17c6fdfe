"""Speed, as ratios to a peer timed in the same run. docs/benchmarks.md has the figures and the method."""
