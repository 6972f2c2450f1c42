/* One call from Python to a kernel. A binding takes the arguments in order, and each is checked for
 * its type, its shape and the range of its indices. After a failed check further steps do nothing,
 * so a binding needs no error handling of its own. */
#ifndef SENTCNN_CALL_H
#define SENTCNN_CALL_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernels.h"

#define MAX_ARRAYS 16
#define ANY (-1) /* in place of a size */

typedef struct {
    PyObject *arguments; /* a tuple */
    Size taken;          /* how many of them */
    Py_buffer buffers[MAX_ARRAYS];
    int buffer_count;
    int failed;
    Workspace space;
    PyThreadState *thread; /* while the GIL is released */
    unsigned float_mode;   /* the caller's, likewise */
} Call;

/* The formats of the buffer protocol that an array may have. A long takes that of its size. */
typedef const char *Dtype;
#define DTYPE_F32 "f"
#define DTYPE_BOOL "?"
#define DTYPE_U8 "B"
#define DTYPE_I8 "b"
#define DTYPE_I16 "h"
#define DTYPE_I32 "i"
#define DTYPE_I64 "q"

typedef enum { READ, READ_STRIDED, WRITE } Access;

/* Raise ValueError("kernel needs `name` to have `what`") unless `holds`. Returns whether all the
 * checks so far have passed. */
int require(Call *call, int holds, const char *name, const char *what);

/* Skip the next argument if it is None or left out, and say whether it was. */
int take_none(Call *call);

double take_number(Call *call, const char *name);
Size take_integer(Call *call, const char *name, Size min, Size max);

#define TEAM_CAPSULE "sentcnn team"

/* A 2-D array, or a 1-D array as one row. */
Matrix take_matrix(Call *call, const char *name, Dtype dtype, Access access, Size rows,
                   Size columns);

/* A 1-D array of `length` items. */
void *take_vector(Call *call, const char *name, Dtype dtype, Access access, Size length);

/* A 1-D array of int32, each at least `min` and below `limit`. */
Matrix take_indices(Call *call, const char *name, Size min, Size limit);

/* Require that `count` indices are each at least `min` and below `limit`. */
void require_range(Call *call, const char *name, const int32_t *indices, Size count, Size min,
                   Size limit);

/* Two arguments, ids and bounds. Each id is from 0 to below `limit`, unless that is ANY. */
Packed take_packed(Call *call, const char *name, Size limit);

/* Take the last argument, a team, if there is one. Release the GIL and return 1, unless a check has
 * failed. */
int start_kernel(Call *call);

/* Take the GIL back and release all memory. Returns None, or NULL with an exception. */
PyObject *finish_call(Call *call);

#endif
