"""What sentcnn asks of the operating system: safe writes, threads, and reporting progress."""
