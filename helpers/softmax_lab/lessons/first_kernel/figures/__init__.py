"""Lesson 04's pictures."""
