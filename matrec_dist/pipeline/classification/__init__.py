"""Fitting the stages of a classifier of whole photos, from vectors in the store."""
