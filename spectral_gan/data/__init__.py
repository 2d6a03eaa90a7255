"""Labelled scenes and their splits."""
