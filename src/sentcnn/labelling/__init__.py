"""A slow model as the source of labels: it reads a policy, and answers for one text at a time."""

DEFAULT_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
DEFAULT_COUNT = 1000
DEFAULT_JOBS = 4
