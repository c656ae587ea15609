"""What `release` writes for nbgrader and for Gradescope, and what runs there."""
