"""The results of a study, as typed values, files and figures."""
