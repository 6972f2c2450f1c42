from sentcnn.jobs.bench.results import FinishedRuns as FinishedRuns  # MOVED
from sentcnn.jobs.bench.results import Result as Result  # MOVED
