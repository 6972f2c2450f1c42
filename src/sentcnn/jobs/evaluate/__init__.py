"""The work of `sentcnn evaluate`: scores, mistakes and the report."""
