"""What `softmax-lab simulate` puts in the place of a GPU, so that a script written for one runs unchanged."""
