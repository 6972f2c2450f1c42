"""The work of `sentcnn predict`: batches of records in, the same records with answers out."""
