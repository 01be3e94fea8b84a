"""Joins cluster, pipeline and report. Import its names from `matrec_dist` itself."""
