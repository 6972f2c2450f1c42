"""The C functions. kernels.h and svm.h describe their arguments."""

from numpy import ndarray as Array

SLACK: int
TAP_LIMIT: int
WORD_LIMIT: int

class Team:
    """Threads that share a kernel's work. They end when this object is dropped."""

def new_team(threads: int, /) -> Team: ...
def multiply(left: Array, right: Array, product: Array, team: Team | None = None, /) -> None: ...
def multiply_int16(left: Array, right: Array, product: Array, /) -> None: ...
def convolve(
    words: Array,
    filters: Array,
    tokens: Array,
    bounds: Array,
    widths: Array,
    peaks: Array,
    starts: Array,
    team: Team | None = None,
    /,
) -> None: ...

convolve_int8 = convolve

def largest_products_int8(words: Array, taps: Array, largest: Array, /) -> None: ...
def pool_table(
    table: Array,
    row_of_id: Array,
    tokens: Array,
    bounds: Array,
    widths: Array,
    affine: Array,
    features: Array,
    lacking: Array,
    /,
) -> int: ...
def count_words(codes: Array, ids: Array, bounds: Array, repairs: Array, out: Array, /) -> None: ...
def gather(ids: Array, runs: Array, bounds: Array, starts: Array, /) -> None: ...
def backward(
    words: Array,
    filters: Array,
    tokens: Array,
    bounds: Array,
    widths: Array,
    peaks: Array,
    starts: Array,
    d_peaks: Array,
    d_words: Array,
    d_filters: Array,
    team: Team | None = None,
    /,
) -> None: ...
def adadelta(
    weights: Array,
    gradient: Array,
    squared_gradients: Array,
    squared_updates: Array,
    rows: Array,
    last_steps: Array,
    step: int,
    rho: float,
    epsilon: float,
    rate: float,
    shrink: float,
    team: Team | None = None,
    /,
) -> None: ...
def sum_squares(*design_features_and_result: Array | int) -> None: ...
def svm_epoch(*design_and_epoch: Array) -> None: ...
def add_ngram_rows(
    tokens: Array,
    bounds: Array,
    first_extra_id: int,
    longest: int,
    buckets: int,
    index: Array,
    weights: Array,
    labels: Array | None,
    counts_repeats: bool,
    sums: Array,
    words: Array,
    /,
) -> None: ...
def use_level(wanted: int, /) -> int:
    """Use a SIMD level, or the highest that there is, and return the one in use.

    On x86-64, 0 is SSE2, 1 AVX2, 2 AVX-512 and 3 AVX-512 with VNNI. On ARM, 0 is NEON and 1 NEON
    with the dot product. The highest is in use at first; tests and benchmarks reach the others.
    """
