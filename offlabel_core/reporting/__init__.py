"""Rates with intervals, verdicts, figures and the HTML page that both audits share."""
