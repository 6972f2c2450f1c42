/* The Python module. _kernels.pyi lists its functions. */
#include "memo.h"

#include "call.h"

extern PyMethodDef network_functions[];
extern PyMethodDef linear_functions[];

static PyObject *use_level(PyObject *module, PyObject *arguments) {
    long wanted;
    if (!PyArg_ParseTuple(arguments, "l", &wanted)) return NULL;
    return PyLong_FromLong(choose_level(wanted));
}

static PyMethodDef functions[] = {
    {"use_level", use_level, METH_VARARGS, NULL},
    {"new_memo", new_memo, METH_NOARGS, NULL},
    {"encode", encode, METH_VARARGS, NULL},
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
                 PyModule_AddFunctions(module, network_functions) ||
                 PyModule_AddFunctions(module, linear_functions);
    if (failed) Py_CLEAR(module);
    return module;
}
