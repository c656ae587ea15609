"""Whose files are whose: folders, zips, exports and rosters."""
