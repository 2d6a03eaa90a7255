"""Program training: the trainer, its state, the train step and the query strategies."""
