"""`--experiment=benchmark`: our throughput beside PyTorch baselines, timed in the same run."""
