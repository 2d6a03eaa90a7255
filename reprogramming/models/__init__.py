"""The reference text classifiers and the surrogate network."""
