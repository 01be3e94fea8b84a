"""Indexes of photo collections, queries on them, and the schedule check."""
