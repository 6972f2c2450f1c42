from sentcnn.resources.vectors import Vectors as Vectors  # MOVED
