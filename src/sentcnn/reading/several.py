from sentcnn.reading.corrections import join_data as join_data  # MOVED
