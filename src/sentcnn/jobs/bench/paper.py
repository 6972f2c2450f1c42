from sentcnn.jobs.bench.results import paper_tokenizer as paper_tokenizer  # MOVED
from sentcnn.jobs.bench.results import published_accuracy as published_accuracy  # MOVED
