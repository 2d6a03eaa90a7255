"""Paths, atomic writes, artefact files, run directories, tables and hashing."""
