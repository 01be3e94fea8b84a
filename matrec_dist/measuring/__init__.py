"""From a label picture to the place and size of each connected region. Arrays in, arrays out."""
