"""The work of `sentcnn predict`: blocks of input in, formatted answers out."""
