from sentcnn.system.escaping import printable as printable  # MOVED
