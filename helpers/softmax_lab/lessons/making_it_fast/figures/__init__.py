"""Lesson 15's pictures."""
