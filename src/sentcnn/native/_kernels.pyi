from collections.abc import Callable

from numpy import ndarray as Array

SLACK: int

def multiply(left: Array, right: Array, product: Array, /) -> None: ...
def convolve(
    words: Array,
    filters: Array,
    tokens: Array,
    bounds: Array,
    widths: Array,
    peaks: Array,
    starts: Array,
    queue: Array,
    /,
) -> None: ...
def pool_table(
    table: Array, tokens: Array, bounds: Array, widths: Array, affine: Array, features: Array, /
) -> None: ...
def backward(
    words: Array,
    filters: Array,
    tokens: Array,
    bounds: Array,
    widths: Array,
    starts: Array,
    d_peaks: Array,
    d_words: Array,
    d_filters: Array,
    /,
) -> None: ...
def adadelta(
    weights: Array,
    gradient: Array,
    squared_gradients: Array,
    squared_updates: Array,
    rows: Array,
    decays: Array,
    rho: float,
    epsilon: float,
    rate: float,
    /,
) -> None: ...
def sum_squares(
    row_units: Array,
    row_bounds: Array,
    scales: Array,
    unit_features: Array,
    unit_bounds: Array,
    values: Array,
    features: int,
    squared_norms: Array,
    /,
) -> None: ...
def svm_epoch(
    row_units: Array,
    row_bounds: Array,
    scales: Array,
    unit_features: Array,
    unit_bounds: Array,
    values: Array,
    order: Array,
    signs: Array,
    costs: Array,
    squared_norms: Array,
    duals: Array,
    weights: Array,
    largest_gradient: Array,
    /,
) -> None: ...
def add_ngram_logits(
    tokens: Array,
    bounds: Array,
    first_extra_id: int,
    longest: int,
    row_of_bucket: Array,
    weights: Array,
    labels: Array | None,
    logits: Array,
    /,
) -> None: ...
def use_level(wanted: int, /) -> int: ...
def new_memo() -> object: ...
def encode(
    memo: object, texts: tuple[bytes, ...], ask: Callable[[bytes], bytes], /
) -> tuple[bytes, bytes]: ...
