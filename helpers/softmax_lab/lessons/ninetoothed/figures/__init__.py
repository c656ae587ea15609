"""Lesson 11's pictures."""
