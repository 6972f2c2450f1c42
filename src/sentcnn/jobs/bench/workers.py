from sentcnn.jobs.workers import Cluster as Cluster  # MOVED
from sentcnn.jobs.workers import Results as Results  # MOVED
from sentcnn.jobs.workers import dask_cluster as dask_cluster  # MOVED
from sentcnn.jobs.workers import run_in_processes as run_in_processes  # MOVED
from sentcnn.jobs.workers import run_side_by_side as run_side_by_side  # MOVED
