from sentcnn.teaching.teacher import input_vectors as input_vectors  # MOVED
