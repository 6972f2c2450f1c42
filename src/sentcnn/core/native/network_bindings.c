/* Python's calls to the network's kernels. kernels.h describes the arguments. */
#include "call.h"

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
    lookup.sentences = take_sentences(&call, lookup.table.rows);
    Matrix widths = take_widths(&call);
    lookup.affine = take_matrix(&call, "affine", DTYPE_F32, READ, 3, ANY);
    Size rows = lookup.sentences.rows;
    lookup.features = take_matrix(&call, "features", DTYPE_F32, WRITE, rows, lookup.affine.columns);
    lookup.shape = filter_shape(&call, widths, lookup.affine.columns);
    Size columns = count_taps(lookup.shape) + SLACK;
    require(&call, lookup.table.columns >= columns, "table", "T + SLACK columns");
    require(&call, lookup.table.rows > 0, "table", "a row of padding");
    if (start_kernel(&call)) kernels->pool_table(&lookup, &call.space);
    return finish_call(&call);
}

/* rows = row_of_id[ids]. It lists the places whose row is 0 in `missing`, and returns how many. */
static PyObject *call_look_up_rows(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Matrix table = take_matrix(&call, "row_of_id", DTYPE_I32, READ, 1, ANY);
    Matrix id_list = take_indices(&call, "ids", 0, table.columns);
    int32_t *rows = take_vector(&call, "rows", DTYPE_I32, WRITE, id_list.columns);
    int64_t *missing = take_vector(&call, "missing", DTYPE_I64, WRITE, id_list.columns);
    const int32_t *row_of_id = table.data, *ids = id_list.data;
    Size missing_count = 0;
    if (start_kernel(&call)) {
        for (Size i = 0; i < id_list.columns; i++) {
            int32_t row = rows[i] = row_of_id[ids[i]];
            if (row == 0) missing[missing_count++] = i;
        }
    }
    PyObject *none = finish_call(&call);
    if (!none) return NULL;
    Py_DECREF(none);
    return PyLong_FromSsize_t(missing_count);
}

/* sums [B] = the sum of codes[id] over each sentence, in which a token that is marked adds 1. */
static PyObject *call_sum_codes(PyObject *module, PyObject *arguments) {
    Call call = {.arguments = arguments};
    Matrix table = take_matrix(&call, "codes", DTYPE_I64, READ, 1, ANY);
    Packed sentences = take_packed(&call, "sentences", table.columns);
    Size tokens = call.failed ? 0 : sentences.bounds[sentences.rows];
    const uint8_t *marks = take_vector(&call, "marks", DTYPE_U8, READ, tokens);
    int64_t *sums = take_vector(&call, "sums", DTYPE_I64, WRITE, sentences.rows);
    const int64_t *codes = table.data;
    Size rows = start_kernel(&call) ? sentences.rows : 0;
    for (Size b = 0; b < rows; b++) {
        int64_t sum = 0;
        for (Size i = sentences.bounds[b]; i < sentences.bounds[b + 1]; i++) {
            sum += marks[i] ? 1 : codes[sentences.ids[i]];
        }
        sums[b] = sum;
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

PyMethodDef network_functions[] = {
    {"multiply", call_multiply, METH_VARARGS, NULL},
    {"multiply_int16", call_multiply_int16, METH_VARARGS, NULL},
    {"convolve", call_convolve, METH_VARARGS, NULL},
    {"convolve_int8", call_convolve_int8, METH_VARARGS, NULL},
    {"largest_products_int8", call_largest_products_int8, METH_VARARGS, NULL},
    {"pool_table", call_pool_table, METH_VARARGS, NULL},
    {"sum_codes", call_sum_codes, METH_VARARGS, NULL},
    {"look_up_rows", call_look_up_rows, METH_VARARGS, NULL},
    {"backward", call_backward, METH_VARARGS, NULL},
    {"adadelta", call_adadelta, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
