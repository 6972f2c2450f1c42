from sentcnn.resources.derived import TokenIndex as TokenIndex  # MOVED
