"""What sentcnn asks of the operating system: safe writes, threads, and a way to report progress."""
