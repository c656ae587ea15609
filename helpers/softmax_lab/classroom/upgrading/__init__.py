"""Brings users' files up to date. All that knows of earlier releases is here."""
