"""Fitting the stages of a segmenter."""
