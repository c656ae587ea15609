"""Lesson 09's pictures."""
