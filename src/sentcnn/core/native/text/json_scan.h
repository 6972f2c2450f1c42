/* The call `_text.scan_json`, which `_text.pyi` describes. */
#ifndef SENTCNN_JSON_SCAN_H
#define SENTCNN_JSON_SCAN_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

PyObject *scan_json(PyObject *module, PyObject *args);

#endif
