"""What a learner calls in a notebook, and what it keeps: answers and progress."""
