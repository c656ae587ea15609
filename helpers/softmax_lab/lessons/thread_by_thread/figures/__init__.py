"""Lesson 16's pictures."""
