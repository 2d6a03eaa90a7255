"""The audit of a text classifier: an attack, its controls, the defences and a verdict."""
