"""Lesson 14's pictures."""
