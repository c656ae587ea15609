"""Runs each answer and its judge, confined and within limits."""
