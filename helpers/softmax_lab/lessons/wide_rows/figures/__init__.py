"""Lesson 10's pictures."""
