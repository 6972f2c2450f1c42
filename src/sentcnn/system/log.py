from sentcnn.system.listener import LoggingListener as LoggingListener  # MOVED
