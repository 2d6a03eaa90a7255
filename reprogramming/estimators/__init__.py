"""Gradient estimators for categorical distributions. They import no other part of offlabel."""
