"""Lesson 12's pictures."""
