from sentcnn.resources.derived import reduced as reduced  # MOVED
