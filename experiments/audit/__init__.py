"""`--experiment=audit`: how exposed a classifier is, as one page and as JSON."""
