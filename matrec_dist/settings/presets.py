"""The presets that ship with matrec. ``--help`` lists them, so this imports nothing heavy."""

import os

FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "presets")
PRESETS = sorted(name.removesuffix(".toml") for name in os.listdir(FOLDER))
