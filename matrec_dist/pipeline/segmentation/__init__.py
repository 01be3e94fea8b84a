"""The stages that train, test and apply a segmenter."""
