from sentcnn.reading.source import display_name as display_name  # MOVED
