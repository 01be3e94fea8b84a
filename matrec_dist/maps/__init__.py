"""What a segmenter makes of pictures of any size: labels, overlays and tables of regions.

A picture is labelled a tile at a time (`labelling`). Most are one task each (`tasks`). A large one's tiles are
tasks of their own, and are kept in the output folder until its files are written (`large`).
"""
