/* The Python module: it checks every buffer, shape and index, then runs a kernel without the GIL. */
#include "memo.h"

#include "kernels.h"

#ifdef X86_64
#include <xmmintrin.h>
#endif

/* The SIMD levels, and the highest that this processor and its system support. */
#ifdef X86_64
static const Kernels *levels[] = {&baseline_kernels, &avx2_kernels, &avx512_kernels};
#else
static const Kernels *levels[] = {&baseline_kernels};
#endif

static long highest_level(void) {
#if !defined(X86_64)
    return 0;
#elif defined(_MSC_VER)
    int basic[4], extended[4];
    const int fma_xsave_avx = 1 << 12 | 1 << 27 | 1 << 28, avx512_f_bw = 1 << 16 | 1 << 30;
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    if ((basic[2] & fma_xsave_avx) != fma_xsave_avx || (_xgetbv(0) & 6) != 6) return 0;
    if (!(extended[1] & 1 << 5)) return 0;
    return (extended[1] & avx512_f_bw) == avx512_f_bw && (_xgetbv(0) & 0xe0) == 0xe0 ? 2 : 1;
#else
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") ? 2 : 1;
#endif
}

static const Kernels *kernels;

/* The buffers that one call has borrowed. After a failed check, further steps do nothing. */
typedef struct {
    Py_buffer views[12];
    int count, failed;
} Call;

static int require(Call *call, int holds, const char *rule) {
    if (!holds && !call->failed) PyErr_Format(PyExc_ValueError, "kernel needs %s", rule);
    call->failed |= !holds;
    return !call->failed;
}

enum { READ = 0, WRITE = 1, ANY_STEP = 2 };

/* Borrow a 1-D (as one row) or 2-D array of a type: f float32, h int16, i int32, q int64. */
static Matrix borrow(Call *call, PyObject *array, char type, int use) {
    Matrix none = {0};
    Py_buffer *view = &call->views[call->count];
    if (call->failed || PyObject_GetBuffer(array, view, use & WRITE ? PyBUF_RECORDS : PyBUF_RECORDS_RO)) {
        call->failed = 1;
        return none;
    }
    call->count++;
    Size size = type == 'h' ? 2 : type == 'q' ? 8 : 4;
    char given = view->format && !view->format[1] ? view->format[0] : 0;
    int integer = (type == 'i' || type == 'q') && given == 'l'; /* long is either, by platform */
    if (!require(call, (given == type || integer) && view->itemsize == size, "another dtype") ||
        !require(call, view->ndim == 1 || view->ndim == 2, "1 or 2 dimensions"))
        return none;
    int last = view->ndim - 1;
    Size stride = last ? view->strides[0] : 0, step = view->strides[last];
    Matrix matrix = {view->buf, last ? view->shape[0] : 1, view->shape[last], stride / size, step / size};
    require(call, ((uintptr_t)view->buf | stride | step) % size == 0, "aligned items");
    require(call, use & ANY_STEP || matrix.step == 1 || matrix.cols < 2 || !matrix.rows, "unbroken rows");
    return matrix;
}

static Matrix borrow_sized(Call *call, PyObject *array, char type, int use, Size rows, Size cols) {
    Matrix matrix = borrow(call, array, type, use);
    require(call, matrix.rows == rows && matrix.cols == cols, "matching shapes");
    return matrix;
}

/* Borrow a list of int32, each in [least, limit). */
static Matrix borrow_list(Call *call, PyObject *array, Size least, Size limit) {
    Matrix list = borrow(call, array, 'i', READ);
    int32_t low = INT32_MAX, high = INT32_MIN;
    if (!require(call, list.rows == 1, "a flat list")) return list;
    for (Size i = 0; i < list.cols; i++) {
        int32_t item = ((int32_t *)list.at)[i];
        low = item < low ? item : low, high = item > high ? item : high;
    }
    require(call, low >= least && high < limit, "indices in range");
    return list;
}

static Batch borrow_batch(Call *call, PyObject *tokens, PyObject *bounds, Size words) {
    Matrix ids = borrow_list(call, tokens, 0, words), ends = borrow(call, bounds, 'q', READ);
    Batch batch = {ids.at, ends.at, ends.cols - 1};
    int fits = require(call, ends.rows == 1 && ends.cols > 0, "a flat list of bounds") &&
               batch.bounds[0] >= 0 && batch.bounds[batch.count] <= ids.cols;
    for (Size b = 0; fits && b < batch.count; b++) /* `pool` counts places in a float */
        fits = batch.bounds[b] <= batch.bounds[b + 1] && batch.bounds[b + 1] - batch.bounds[b] < 1 << 24;
    require(call, fits, "rising bounds within the tokens");
    return batch;
}

/* The bank of `filters` filters with these widths; *taps becomes T. */
static Bank borrow_bank(Call *call, PyObject *widths, Size filters, Size *taps) {
    Matrix list = borrow_list(call, widths, 1, 1 << 10);
    Bank bank = {list.at, list.cols, 0};
    *taps = 0;
    if (require(call, bank.count > 0 && filters % bank.count == 0, "the same maps for each width"))
        bank.maps = filters / bank.count;
    for (Size g = 0; bank.maps && g < bank.count; g++) *taps += bank.widths[g] * bank.maps;
    return bank;
}

/* Adadelta's averages decay towards zero, and x86 computes slowly on denormal numbers. */
#ifdef X86_64
#define WITHOUT_DENORMALS(work)       \
    unsigned mode = _mm_getcsr();     \
    _mm_setcsr(mode | 0x8040);        \
    work;                             \
    _mm_setcsr(mode)
#else
#define WITHOUT_DENORMALS(work) work
#endif

#define RUN_AND_RETURN(call, work)                                 \
    int status = 0;                                                \
    if (!call.failed) {                                            \
        Py_BEGIN_ALLOW_THREADS                                     \
        WITHOUT_DENORMALS(status = work);                          \
        Py_END_ALLOW_THREADS                                       \
    }                                                              \
    while (call.count) PyBuffer_Release(&call.views[--call.count]); \
    return call.failed ? NULL : status ? PyErr_NoMemory() : Py_NewRef(Py_None)

static PyObject *multiply(PyObject *module, PyObject *args) {
    PyObject *o[3];
    if (!PyArg_ParseTuple(args, "OOO", o, o + 1, o + 2)) return NULL;
    Call call = {0};
    Matrix a = borrow(&call, o[0], 'f', READ), b = borrow(&call, o[1], 'f', ANY_STEP);
    Matrix out = borrow_sized(&call, o[2], 'f', WRITE, a.rows, b.cols);
    require(&call, a.cols == b.rows, "matching shapes");
    RUN_AND_RETURN(call, kernels->multiply(a, b, out));
}

static PyObject *convolve(PyObject *module, PyObject *args) {
    PyObject *o[8];
    if (!PyArg_ParseTuple(args, "OOOOOOOO", o, o + 1, o + 2, o + 3, o + 4, o + 5, o + 6, o + 7))
        return NULL;
    Call call = {0};
    Size taps;
    Matrix words = borrow(&call, o[0], 'f', READ), peaks = borrow(&call, o[5], 'f', WRITE);
    Batch batch = borrow_batch(&call, o[2], o[3], words.rows);
    Bank bank = borrow_bank(&call, o[4], peaks.cols, &taps);
    Matrix filters = borrow_sized(&call, o[1], 'f', READ, taps, words.cols);
    Matrix starts = borrow_sized(&call, o[6], 'i', WRITE, batch.count, peaks.cols);
    require(&call, peaks.rows == batch.count, "matching shapes");
    Queue queue = borrow_sized(&call, o[7], 'i', WRITE, 1, 1).at;
    RUN_AND_RETURN(call, kernels->convolve(words, filters, batch, bank, peaks, starts, queue));
}

static PyObject *pool_table(PyObject *module, PyObject *args) {
    PyObject *o[6];
    if (!PyArg_ParseTuple(args, "OOOOOO", o, o + 1, o + 2, o + 3, o + 4, o + 5)) return NULL;
    Call call = {0};
    Size taps;
    Matrix table = borrow(&call, o[0], 'h', READ), affine = borrow(&call, o[4], 'f', READ);
    Batch batch = borrow_batch(&call, o[1], o[2], table.rows);
    Bank bank = borrow_bank(&call, o[3], affine.cols, &taps);
    Matrix features = borrow_sized(&call, o[5], 'f', WRITE, batch.count, affine.cols);
    require(&call, affine.rows == 3 && table.cols >= taps + SLACK, "matching shapes");
    RUN_AND_RETURN(call, kernels->pool_table(table, batch, bank, affine, features));
}

static PyObject *backward(PyObject *module, PyObject *args) {
    PyObject *o[9];
    if (!PyArg_ParseTuple(args, "OOOOOOOOO", o, o + 1, o + 2, o + 3, o + 4, o + 5, o + 6, o + 7, o + 8))
        return NULL;
    Call call = {0};
    Size taps;
    Matrix words = borrow(&call, o[0], 'f', READ), starts = borrow(&call, o[5], 'i', READ);
    Batch batch = borrow_batch(&call, o[2], o[3], words.rows);
    Bank bank = borrow_bank(&call, o[4], starts.cols, &taps);
    Matrix filters = borrow_sized(&call, o[1], 'f', READ, taps, words.cols);
    Matrix d_peaks = borrow_sized(&call, o[6], 'f', READ, batch.count, starts.cols);
    Matrix d_words = borrow_sized(&call, o[7], 'f', WRITE, words.rows, words.cols);
    Matrix d_filters = borrow_sized(&call, o[8], 'f', WRITE, taps, words.cols);
    require(&call, starts.rows == batch.count, "matching shapes");
    RUN_AND_RETURN(call, kernels->backward(words, filters, batch, bank, starts, d_peaks, d_words,
                                           d_filters));
}

static PyObject *adadelta(PyObject *module, PyObject *args) {
    PyObject *o[6];
    float rho, epsilon, rate;
    if (!PyArg_ParseTuple(args, "OOOOOOfff", o, o + 1, o + 2, o + 3, o + 4, o + 5, &rho, &epsilon, &rate))
        return NULL;
    Call call = {0};
    Matrix weights = borrow(&call, o[0], 'f', WRITE), rows = borrow_list(&call, o[4], 0, weights.rows);
    Matrix gradient = borrow_sized(&call, o[1], 'f', READ, rows.cols, weights.cols);
    Matrix squares = borrow_sized(&call, o[2], 'f', WRITE, weights.rows, weights.cols);
    Matrix moves = borrow_sized(&call, o[3], 'f', WRITE, weights.rows, weights.cols);
    Matrix decays = borrow_sized(&call, o[5], 'f', READ, 1, rows.cols);
    RUN_AND_RETURN(call, kernels->adadelta(weights, gradient, squares, moves, rows.at, decays.at, rho,
                                           epsilon, rate));
}

/* use_level(wanted) -> the level now in use, which is lower if need be. Tests reach each this way. */
static PyObject *use_level(PyObject *module, PyObject *args) {
    long level;
    if (!PyArg_ParseTuple(args, "l", &level)) return NULL;
    if (level < 0 || level > highest_level()) level = highest_level();
    kernels = levels[level];
    return PyLong_FromLong(level);
}

static PyMethodDef methods[] = {
    {"multiply", multiply, METH_VARARGS, NULL}, {"convolve", convolve, METH_VARARGS, NULL},
    {"pool_table", pool_table, METH_VARARGS, NULL},   {"backward", backward, METH_VARARGS, NULL},
    {"adadelta", adadelta, METH_VARARGS, NULL}, {"use_level", use_level, METH_VARARGS, NULL},
    {"new_memo", new_memo, METH_NOARGS, NULL},  {"encode", encode, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernels", .m_methods = methods};

PyMODINIT_FUNC PyInit__kernels(void) {
    kernels = levels[highest_level()];
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddIntConstant(module, "SLACK", SLACK)) Py_CLEAR(module);
    return module;
}
