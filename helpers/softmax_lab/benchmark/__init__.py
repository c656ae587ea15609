"""`softmax-lab bench`: the rivals, the targets and the tables."""
