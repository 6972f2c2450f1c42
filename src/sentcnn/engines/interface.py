from sentcnn.engines import Batch as Batch  # MOVED
