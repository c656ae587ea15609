"""Lesson 08's pictures."""
