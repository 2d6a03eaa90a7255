"""Text classification tasks: tokens, splits, built-in data sets and users' files."""
