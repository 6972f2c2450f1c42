"""Word vectors and data sets: the catalogue, downloads and the cache."""
