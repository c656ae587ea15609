"""Copies of an answer that differ from it by one small edit, made and called in the answer's process."""
