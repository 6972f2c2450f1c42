/* The Python module. _kernels.pyi lists its functions. */
#include "call.h"

extern PyMethodDef network_functions[];
extern PyMethodDef linear_functions[];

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
                 PyModule_AddIntConstant(module, "WORD_LIMIT", WORD_LIMIT) ||
                 PyModule_AddFunctions(module, network_functions) ||
                 PyModule_AddFunctions(module, linear_functions);
    if (failed) Py_CLEAR(module);
    return module;
}
