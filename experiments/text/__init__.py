"""Experiments on reprogramming text classifiers."""
