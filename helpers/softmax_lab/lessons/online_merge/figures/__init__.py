"""Lesson 03's pictures."""
