"""What a check asks of an answer. Each task runs in the answer's process: see `Candidate.apply`."""
