"""Lesson 06's pictures."""
