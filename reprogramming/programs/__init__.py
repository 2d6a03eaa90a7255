"""Adversarial programs: their parameters, label maps and storage."""
