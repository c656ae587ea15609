"""What a run writes: marks, pages and the sheet."""
