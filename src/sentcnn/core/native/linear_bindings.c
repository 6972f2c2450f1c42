/* Python's calls to the linear term's kernels. linear.h describes the arguments. */
#include "call.h"

#include "linear.h"

static Size count_ids(const Call *call, Packed packed) {
    return call->failed ? 0 : packed.bounds[packed.rows];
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
    Matrix row_of_bucket = take_matrix(&call, "row_of_bucket", DTYPE_I32, READ, 1, ANY);
    lookup.row_of_bucket = row_of_bucket.data;
    lookup.buckets = row_of_bucket.columns;
    lookup.weights = take_matrix(&call, "weights", DTYPE_F32, READ, ANY, ANY);
    Size rows = lookup.weights.rows;
    Size columns = lookup.weights.columns;
    int is_dense = take_none(&call);
    if (!is_dense) lookup.labels = take_matrix(&call, "labels", DTYPE_I16, READ, rows, columns);
    Size classes = is_dense ? columns : ANY;
    lookup.sums = take_matrix(&call, "sums", DTYPE_F32, WRITE, lookup.sentences.rows, classes);
    if (!take_none(&call)) {
        lookup.distinct_words = take_vector(&call, "words", DTYPE_I32, WRITE, lookup.sums.rows);
    }
    require(&call, 0 < lookup.buckets && lookup.buckets <= INT32_MAX, "row_of_bucket", "buckets");
    require(&call, rows >= lookup.first_extra_id, "weights", "a row for each word");
    if (start_kernel(&call)) add_ngram_rows(&lookup, &call.space);
    return finish_call(&call);
}

PyMethodDef linear_functions[] = {
    {"sum_squares", call_sum_squares, METH_VARARGS, NULL},
    {"svm_epoch", call_svm_epoch, METH_VARARGS, NULL},
    {"add_ngram_rows", call_add_ngram_rows, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
