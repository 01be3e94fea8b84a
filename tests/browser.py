"""Headless Chromium, from PATH, that makes no connections of its own."""

import shutil

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def launch(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "this needs chromium on PATH"
    return playwright.chromium.launch(executable_path=path, args=FLAGS)
