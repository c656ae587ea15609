"""From a student's files to the statements that make an answer."""
