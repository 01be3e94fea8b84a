"""Presets, config files and flags, checked and spelled out as a plan."""
