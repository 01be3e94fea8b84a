"""What to label next, and the page on which to label it."""
