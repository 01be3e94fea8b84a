"""One flow for every task: scan, split, sample, encode, select, fit and test."""
