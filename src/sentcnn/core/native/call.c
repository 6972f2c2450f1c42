/* Checks a kernel's arguments; see call.h. */
#include "call.h"

#include <string.h>

int require(Call *call, int holds, const char *name, const char *what) {
    if (!holds && !call->failed) {
        PyErr_Format(PyExc_ValueError, "kernel needs %s to have %s", name, what);
        call->failed = 1;
    }
    return !call->failed;
}

int take_none(Call *call) {
    if (call->taken == PyTuple_Size(call->arguments)) return 1;
    if (PyTuple_GetItem(call->arguments, call->taken) != Py_None) return 0;
    call->taken++;
    return 1;
}

static PyObject *take_object(Call *call, const char *name) {
    if (!require(call, call->taken < PyTuple_Size(call->arguments), name, "a value")) return NULL;
    PyObject *argument = PyTuple_GetItem(call->arguments, call->taken);
    call->taken++;
    return argument;
}

double take_number(Call *call, const char *name) {
    PyObject *argument = take_object(call, name);
    if (!argument) return 0;
    double number = PyFloat_AsDouble(argument);
    call->failed = PyErr_Occurred() != NULL;
    return number;
}

Size take_integer(Call *call, const char *name, Size min, Size max) {
    PyObject *argument = take_object(call, name);
    if (!argument) return 0;
    Size number = PyNumber_AsSsize_t(argument, PyExc_ValueError);
    call->failed = PyErr_Occurred() != NULL;
    return require(call, min <= number && number <= max, name, "a value in range") ? number : 0;
}

static int has_dtype(const Py_buffer *buffer, Dtype dtype) {
    const char *format = buffer->format;
    if (!format || strlen(format) != 1) return 0;
    if (format[0] == 'l') format = buffer->itemsize == 8 ? DTYPE_I64 : DTYPE_I32;
    return strchr(dtype, format[0]) != NULL;
}

Matrix take_matrix(Call *call, const char *name, Dtype dtype, Access access, Size rows,
                   Size columns) {
    Matrix matrix = {0};
    PyObject *array = take_object(call, name);
    Py_buffer *buffer = &call->buffers[call->buffer_count];
    int flags = access == WRITE ? PyBUF_RECORDS : PyBUF_RECORDS_RO;
    if (!array || PyObject_GetBuffer(array, buffer, flags) != 0) {
        call->failed = 1;
        return matrix;
    }
    call->buffer_count++;
    require(call, has_dtype(buffer, dtype), name, "another dtype");
    if (!require(call, buffer->ndim == 1 || buffer->ndim == 2, name, "1 or 2 dimensions")) {
        return matrix;
    }

    int is_flat = buffer->ndim == 1;
    Size row_bytes = is_flat ? 0 : buffer->strides[0];
    Size column_bytes = buffer->strides[buffer->ndim - 1];
    matrix.data = buffer->buf;
    matrix.item_bytes = buffer->itemsize;
    matrix.rows = is_flat ? 1 : buffer->shape[0];
    matrix.columns = buffer->shape[buffer->ndim - 1];
    matrix.row_stride = row_bytes / buffer->itemsize;
    matrix.column_stride = column_bytes / buffer->itemsize;

    int aligned = ((uintptr_t)buffer->buf | row_bytes | column_bytes) % buffer->itemsize == 0;
    int contiguous = matrix.column_stride == 1 || matrix.columns < 2 || matrix.rows == 0;
    require(call, aligned, name, "aligned items");
    require(call, contiguous || access == READ_STRIDED, name, "contiguous rows");
    require(call, rows == ANY || matrix.rows == rows, name, "another shape");
    require(call, columns == ANY || matrix.columns == columns, name, "another shape");
    return matrix;
}

void *take_vector(Call *call, const char *name, Dtype dtype, Access access, Size length) {
    return take_matrix(call, name, dtype, access, 1, length).data;
}

void require_range(Call *call, const char *name, const int32_t *indices, Size count, Size min,
                   Size limit) {
    if (call->failed || count == 0) return;
    uint32_t span = (uint32_t)MAX(0, MIN(limit, INT32_MAX) - min), outside = 0;
    for (Size i = 0; i < count; i++) {
        outside |= (uint32_t)indices[i] - (uint32_t)min >= span; /* one under `min` wraps round */
    }
    require(call, !outside, name, "indices in range");
}

Matrix take_indices(Call *call, const char *name, Size min, Size limit) {
    Matrix list = take_matrix(call, name, DTYPE_I32, READ, 1, ANY);
    require_range(call, name, list.data, list.columns, min, limit);
    return list;
}

Packed take_packed(Call *call, const char *name, Size limit) {
    Matrix ids = limit == ANY ? take_matrix(call, name, DTYPE_I32, READ, 1, ANY)
                              : take_indices(call, name, 0, limit);
    Matrix bounds = take_matrix(call, name, DTYPE_I64, READ, 1, ANY);
    if (!require(call, bounds.columns > 0, name, "at least one bound")) return (Packed){0};

    Packed packed = {.ids = ids.data, .bounds = bounds.data, .rows = bounds.columns - 1};
    int valid = packed.bounds[0] >= 0 && packed.bounds[packed.rows] <= ids.columns;
    for (Size row = 0; valid && row < packed.rows; row++) {
        valid = packed.bounds[row] <= packed.bounds[row + 1];
    }
    require(call, valid, name, "rising bounds within its ids");
    return packed;
}

int start_kernel(Call *call) {
    if (!take_none(call) && !call->failed) {
        call->space.team = PyCapsule_GetPointer(take_object(call, "team"), TEAM_CAPSULE);
        call->failed = call->space.team == NULL;
    }
    int all_taken = call->taken == PyTuple_Size(call->arguments);
    if (!require(call, all_taken, "the call", "fewer arguments")) return 0;
    call->thread = PyEval_SaveThread();
    call->float_mode = flush_denormals();
    return 1;
}

PyObject *finish_call(Call *call) {
    if (call->thread) {
        restore_float_mode(call->float_mode);
        PyEval_RestoreThread(call->thread);
    }
    for (int i = 0; i < call->buffer_count; i++) {
        PyBuffer_Release(&call->buffers[i]);
    }
    for (int i = 0; i < call->space.allocation_count; i++) {
        free(call->space.allocations[i]);
    }
    if (call->space.fault == OUT_OF_MEMORY) return PyErr_NoMemory();
    return require(call, !call->space.fault, "its tables", "indices in range") ? Py_NewRef(Py_None)
                                                                               : NULL;
}
