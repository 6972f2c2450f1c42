/* The Python module. _kernels.pyi lists its calls, and kernels.h and svm.h their arguments. */
#include "call.h"
#include "svm.h"

#include <string.h>

#define MAX_FILTER_WIDTH 1023
#define MAX_INT8_SIZE (1 << 16) /* so that a sum of products of bytes fits in an int32 */
#define MAX_LENGTH (1 << 24) /* `max_over_time` keeps a token's position in a float */

static Packed take_sentences(Call *call, Size words) {
    Packed sentences = take_packed(call, "sentences", words);
    for (Size b = 0; !call->failed && b < sentences.rows; b++) {
        Size length = sentences.bounds[b + 1] - sentences.bounds[b];
        require(call, length < MAX_LENGTH, "sentences", "fewer tokens");
    }
    return sentences;
}

/* A float32 matrix of the shape of `other`. */
static Matrix take_like(Call *call, const char *name, Access access, Matrix other) {
    return take_matrix(call, name, DTYPE_F32, access, other.rows, other.columns);
}

static Size count_ids(const Call *call, Packed packed) {
    return call->failed ? 0 : packed.bounds[packed.rows];
}

static Matrix take_widths(Call *call) {
    return take_indices(call, "widths", 1, MAX_FILTER_WIDTH + 1);
}

/* The shape of F filters with these widths. */
static FilterShape filter_shape(Call *call, Matrix widths, Size filters) {
    int divides = widths.columns > 0 && filters % widths.columns == 0;
    if (!require(call, divides, "widths", "the same number of maps each")) return (FilterShape){0};
    return (FilterShape){
        .widths = widths.data,
        .groups = widths.columns,
        .maps = filters / widths.columns,
    };
}

static Size count_taps(FilterShape shape) {
    return first_tap_of(shape, shape.groups);
}

static PyObject *call_multiply(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Matrix left = take_matrix(&call, "left", DTYPE_F32, READ, ANY, ANY);
    Matrix right = take_matrix(&call, "right", DTYPE_F32, READ_STRIDED, left.columns, ANY);
    Matrix product = take_matrix(&call, "product", DTYPE_F32, WRITE, left.rows, right.columns);
    if (start_kernel(&call)) kernels->multiply(left, right, product, &call.space);
    return finish_call(&call);
}

static PyObject *call_multiply_int16(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Matrix left = take_matrix(&call, "left", DTYPE_F32, READ, ANY, ANY);
    Matrix right = take_matrix(&call, "right", DTYPE_F32, READ, ANY, left.columns);
    Matrix product = take_matrix(&call, "product", DTYPE_F32, WRITE, left.rows, right.rows);
    if (start_kernel(&call)) kernels->multiply_int16(left, right, product, &call.space);
    return finish_call(&call);
}

static Forward take_forward(Call *call) {
    Forward pass;
    pass.words = take_matrix(call, "words", DTYPE_F32, READ, ANY, ANY);
    pass.filters = take_matrix(call, "filters", DTYPE_F32, READ, ANY, pass.words.columns);
    pass.sentences = take_sentences(call, pass.words.rows);
    Matrix widths = take_widths(call);
    pass.peaks = take_matrix(call, "peaks", DTYPE_F32, WRITE, pass.sentences.rows, ANY);
    Size filters = pass.peaks.columns;
    pass.starts = take_matrix(call, "starts", DTYPE_I32, WRITE, pass.peaks.rows, filters);
    pass.shape = filter_shape(call, widths, filters);
    require(call, pass.filters.rows == count_taps(pass.shape), "filters", "a row for each tap");
    return pass;
}

static PyObject *call_convolve(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Forward pass = take_forward(&call);
    if (start_kernel(&call)) kernels->convolve(&pass, &call.space);
    return finish_call(&call);
}

static PyObject *call_convolve_int8(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Forward pass = take_forward(&call);
    require(&call, pass.words.columns <= MAX_INT8_SIZE, "words", "fewer columns");
    if (start_kernel(&call)) kernels->convolve_int8(&pass, &call.space);
    return finish_call(&call);
}

static PyObject *call_largest_products_int8(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Matrix words = take_matrix(&call, "words", DTYPE_F32, READ, ANY, ANY);
    Matrix taps = take_matrix(&call, "taps", DTYPE_F32, READ, ANY, words.columns);
    Matrix largest = take_matrix(&call, "largest", DTYPE_F32, WRITE, 1, taps.rows);
    require(&call, words.columns <= MAX_INT8_SIZE, "words", "fewer columns");
    if (start_kernel(&call)) kernels->largest_products_int8(words, taps, largest, &call.space);
    return finish_call(&call);
}

static PyObject *call_pool_table(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    TableLookup lookup;
    lookup.table = take_matrix(&call, "table", DTYPE_U8 DTYPE_I16, READ, ANY, ANY);
    Matrix row_of_id = take_matrix(&call, "row_of_id", DTYPE_I32, READ, 1, ANY);
    lookup.row_of_id = row_of_id.data;
    lookup.sentences = take_packed(&call, "sentences", row_of_id.columns);
    Matrix widths = take_widths(&call);
    lookup.affine = take_matrix(&call, "affine", DTYPE_F32, READ, 3, ANY);
    Size rows = lookup.sentences.rows;
    lookup.features = take_matrix(&call, "features", DTYPE_F32, WRITE, rows, lookup.affine.columns);
    Size tokens = count_ids(&call, lookup.sentences);
    lookup.lacking = take_vector(&call, "lacking", DTYPE_I32, WRITE, tokens);
    lookup.shape = filter_shape(&call, widths, lookup.affine.columns);
    Size columns = count_taps(lookup.shape) + SLACK;
    require(&call, lookup.table.columns >= columns, "table", "T + SLACK columns");
    require(&call, lookup.table.rows > 0, "table", "a row of padding");
    Size lacking = start_kernel(&call) ? kernels->pool_table(&lookup, &call.space) : 0;
    PyObject *none = finish_call(&call);
    Py_XDECREF(none);
    return none ? PyLong_FromSsize_t(lacking) : NULL;
}

/* counts [4, B] += the sum over each sentence of its ids' `codes`, which are four counts of 16 bits.
 * A repair has the code of id 0. */
static PyObject *call_count_words(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Matrix table = take_matrix(&call, "codes", DTYPE_I64, READ, 1, ANY);
    Packed sentences = take_packed(&call, "sentences", table.columns);
    const volatile uint64_t *codes = table.data; /* or compilers gather it slowly, in vectors */
    Size tokens = count_ids(&call, sentences);
    const uint8_t *is_repair = take_vector(&call, "repairs", DTYPE_BOOL, READ, tokens);
    Matrix counts = take_matrix(&call, "counts", DTYPE_I64, WRITE, 4, sentences.rows);
    Size rows = start_kernel(&call) ? sentences.rows : 0;
    for (Size b = 0; b < rows; b++) {
        Size end = sentences.bounds[b + 1];
        for (Size i = sentences.bounds[b]; i < end;) {
            uint64_t sum = 0;
            for (Size stop = MIN(end, i + UINT16_MAX); i < stop; i++) {
                sum += codes[sentences.ids[i] & (is_repair[i] - 1)];
            }
            for (int kind = 0; kind < 4; kind++) {
                ROW(int64_t, counts, kind)[b] += sum >> 16 * kind & UINT16_MAX;
            }
        }
    }
    return finish_call(&call);
}

/* Row b of `runs` = the ids from starts[b] on. */
static PyObject *call_gather(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Matrix ids = take_matrix(&call, "ids", DTYPE_I32, READ, 1, ANY);
    Packed runs = take_packed(&call, "runs", ANY);
    const int64_t *starts = take_vector(&call, "starts", DTYPE_I64, READ, runs.rows);
    Size rows = start_kernel(&call) ? runs.rows : 0;
    for (Size b = 0; b < rows; b++) {
        Size length = runs.bounds[b + 1] - runs.bounds[b];
        if (starts[b] < 0 || starts[b] > ids.columns - length) {
            call.space.fault = INDEX_OUT_OF_RANGE;
            break;
        }
        int32_t *run = (int32_t *)runs.ids + runs.bounds[b];
        memcpy(run, ROW(int32_t, ids, 0) + starts[b], length * sizeof *run);
    }
    return finish_call(&call);
}

static PyObject *call_backward(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Forward forward = take_forward(&call);
    Backward pass = {.forward = forward};
    pass.d_peaks = take_like(&call, "d_peaks", READ, forward.peaks);
    pass.d_words = take_like(&call, "d_words", WRITE, forward.words);
    pass.d_filters = take_like(&call, "d_filters", WRITE, forward.filters);
    if (start_kernel(&call)) kernels->backward(&pass, &call.space);
    return finish_call(&call);
}

static PyObject *call_adadelta(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Adadelta update;
    update.weights = take_matrix(&call, "weights", DTYPE_F32, WRITE, ANY, ANY);
    Size rows = update.weights.rows;
    update.gradient = take_matrix(&call, "gradient", DTYPE_F32, READ, ANY, update.weights.columns);
    update.squared_gradients = take_like(&call, "squared_gradients", WRITE, update.weights);
    update.squared_updates = take_like(&call, "squared_updates", WRITE, update.weights);
    Matrix listed = take_indices(&call, "rows", 0, rows);
    require(&call, listed.columns == update.gradient.rows, "rows", "one for each gradient");
    update.rows = listed.data;
    update.last_steps = take_vector(&call, "last_steps", DTYPE_I64, WRITE, rows);
    update.step = take_integer(&call, "step", 1, PY_SSIZE_T_MAX);
    update.rho = take_number(&call, "rho");
    update.epsilon = (float)take_number(&call, "epsilon");
    update.rate = (float)take_number(&call, "rate");
    update.shrink = (float)take_number(&call, "shrink");
    if (start_kernel(&call)) kernels->adadelta(&update, &call.space);
    return finish_call(&call);
}

/* The caller checks the features against its own limit, with `require_features`. */
static DesignMatrix take_design(Call *call) {
    DesignMatrix design;
    design.rows = take_packed(call, "rows", ANY);
    design.scales = take_vector(call, "scales", DTYPE_F32, READ, design.rows.rows);
    design.units = take_packed(call, "units", ANY);
    design.values = take_vector(call, "values", DTYPE_F32, READ, count_ids(call, design.units));
    require_range(call, "rows", design.rows.ids, count_ids(call, design.rows), 0, design.units.rows);
    return design;
}

static void require_features(Call *call, DesignMatrix design, Size features) {
    require_range(call, "units", design.units.ids, count_ids(call, design.units), 0, features);
}

static PyObject *call_sum_squares(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    DesignMatrix design = take_design(&call);
    Size features = take_integer(&call, "features", 0, INT32_MAX);
    float *squared_norms = take_vector(&call, "squared_norms", DTYPE_F32, WRITE, design.rows.rows);
    require_features(&call, design, features);
    if (start_kernel(&call)) sum_squares(&design, features, squared_norms, &call.space);
    return finish_call(&call);
}

static PyObject *call_svm_epoch(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    SvmEpoch epoch;
    epoch.design = take_design(&call);
    Size rows = epoch.design.rows.rows;
    Matrix order = take_indices(&call, "order", 0, rows);
    epoch.order = order.data;
    epoch.visits = order.columns;
    epoch.signs = take_matrix(&call, "signs", DTYPE_I8, READ, rows, ANY);
    Size machines = epoch.signs.columns;
    epoch.costs = take_vector(&call, "costs", DTYPE_F32, READ, rows);
    epoch.squared_norms = take_vector(&call, "squared_norms", DTYPE_F32, READ, rows);
    epoch.duals = take_matrix(&call, "duals", DTYPE_F32, WRITE, rows, machines);
    epoch.weights = take_matrix(&call, "weights", DTYPE_F32, WRITE, ANY, machines);
    epoch.largest_gradient = take_vector(&call, "largest_gradient", DTYPE_F32, WRITE, 1);
    require_features(&call, epoch.design, epoch.weights.rows);
    if (start_kernel(&call)) svm_epoch(&epoch, &call.space);
    return finish_call(&call);
}

/* The tables are too large to check at every call, so the kernel checks what it reads of them. */
static PyObject *call_add_ngram_rows(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    NgramLookup lookup = {0};
    lookup.sentences = take_packed(&call, "sentences", ANY);
    lookup.first_extra_id = take_integer(&call, "first_extra_id", 2, INT32_MAX);
    lookup.longest = take_integer(&call, "longest", 1, MAX_NGRAM_LENGTH);
    lookup.buckets = take_integer(&call, "buckets", 1, INT32_MAX);
    lookup.index = take_vector(&call, "index", DTYPE_I32, READ, DIVIDE_UP(lookup.buckets, 32) * 2);
    lookup.weights = take_matrix(&call, "weights", DTYPE_F32, READ, ANY, ANY);
    Size rows = lookup.weights.rows;
    Size columns = lookup.weights.columns;
    int is_dense = take_none(&call);
    if (!is_dense) lookup.labels = take_matrix(&call, "labels", DTYPE_I16, READ, rows, columns);
    lookup.counts_repeats = (int)take_integer(&call, "counts_repeats", 0, 1);
    Size classes = is_dense ? columns : ANY;
    lookup.sums = take_matrix(&call, "sums", DTYPE_F32, WRITE, lookup.sentences.rows, classes);
    lookup.words = take_vector(&call, "words", DTYPE_I32, WRITE, lookup.sentences.rows);
    require(&call, rows >= lookup.first_extra_id, "weights", "a row for each word");
    if (start_kernel(&call)) kernels->add_ngram_rows(&lookup, &call.space);
    return finish_call(&call);
}

static PyObject *use_level(PyObject *module, PyObject *arguments) {
    long wanted;
    if (!PyArg_ParseTuple(arguments, "l", &wanted)) return NULL;
    return PyLong_FromLong(choose_level(wanted));
}

static void close_team_capsule(PyObject *capsule) {
    close_team(PyCapsule_GetPointer(capsule, TEAM_CAPSULE));
}

static PyObject *call_new_team(PyObject *module, PyObject *arguments) {
    Size threads;
    if (!PyArg_ParseTuple(arguments, "n", &threads)) return NULL;
    Team *team = new_team((int)MAX(1, MIN(threads, MAX_THREADS)));
    if (!team) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(team, TEAM_CAPSULE, close_team_capsule);
    if (!capsule) close_team(team);
    return capsule;
}

static PyMethodDef functions[] = {
    {"multiply", call_multiply, METH_VARARGS, NULL},
    {"multiply_int16", call_multiply_int16, METH_VARARGS, NULL},
    {"convolve", call_convolve, METH_VARARGS, NULL},
    {"convolve_int8", call_convolve_int8, METH_VARARGS, NULL},
    {"largest_products_int8", call_largest_products_int8, METH_VARARGS, NULL},
    {"pool_table", call_pool_table, METH_VARARGS, NULL},
    {"count_words", call_count_words, METH_VARARGS, NULL},
    {"gather", call_gather, METH_VARARGS, NULL},
    {"backward", call_backward, METH_VARARGS, NULL},
    {"adadelta", call_adadelta, METH_VARARGS, NULL},
    {"sum_squares", call_sum_squares, METH_VARARGS, NULL},
    {"svm_epoch", call_svm_epoch, METH_VARARGS, NULL},
    {"add_ngram_rows", call_add_ngram_rows, METH_VARARGS, NULL},
    {"new_team", call_new_team, METH_VARARGS, NULL},
    {"use_level", use_level, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_kernels",
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__kernels(void) {
    choose_level(-1);
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    int failed = PyModule_AddIntConstant(module, "SLACK", SLACK) ||
                 PyModule_AddIntConstant(module, "TAP_LIMIT", TAP_LIMIT) ||
                 PyModule_AddIntConstant(module, "WORD_LIMIT", WORD_LIMIT);
    if (failed) Py_CLEAR(module);
    return module;
}
