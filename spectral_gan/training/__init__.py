"""Generator training: candidates, the training loop, post-processing and sampling."""
