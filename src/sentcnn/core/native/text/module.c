/* The Python module `_text`. `_text.pyi` describes its calls, and `encoder.h` how they work. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "encoder.h"

/* It also serves as a converter, "O&", of arguments. */
static int bytes_of(PyObject *object, Bytes *bytes) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(object, &data, &size)) return false;
    *bytes = (Bytes){(const uint8_t *)data, (size_t)size};
    return true;
}

static PyObject *bytes_object(Buffer buffer) {
    return PyByteArray_FromStringAndSize((const char *)buffer.data, (Py_ssize_t)buffer.size);
}

static PyObject *refuse(const char *rule) {
    return PyErr_Format(PyExc_ValueError, "the encoder needs %s", rule);
}

/* --- Dictionaries --- */

static void free_dictionary(PyObject *capsule) {
    Dictionary *dictionary = PyCapsule_GetPointer(capsule, "dictionary");
    table_clear(&dictionary->words);
    repairer_free(&dictionary->repairer);
    free(dictionary);
}

/* Add each line of `words` to an empty table. */
static bool add_words(StringTable *table, Bytes words) {
    size_t count = 0;
    for (size_t i = 0; i < words.size; i++) count += words.data[i] == '\n';
    bool ok = table_reserve(table, count) && reserve(&table->text, words.size);
    while (ok && words.size) ok = table_add(table, take_until(&words, '\n'));
    return ok;
}

static PyObject *new_dictionary(PyObject *module, PyObject *args) {
    Bytes words, counts, letter_kinds;
    int grows, rule;
    if (!PyArg_ParseTuple(args, "O&O&O&pi", bytes_of, &words, bytes_of, &counts, bytes_of,
                          &letter_kinds, &grows, &rule))
        return NULL;
    if (letter_kinds.size != LETTER_LIMIT) return refuse("a kind for each possible letter");

    Dictionary *dictionary = calloc(1, sizeof *dictionary);
    if (!dictionary) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(dictionary, "dictionary", free_dictionary);
    if (!capsule) {
        free(dictionary);
        return NULL;
    }
    dictionary->grows = grows;
    bool ok = add_words(&dictionary->words, words);
    if (ok && counts.size / sizeof(int32_t) > (size_t)dictionary->words.count) {
        Py_DECREF(capsule);
        return refuse("no more counts than words");
    }
    if (ok && counts.size)
        ok = repairer_build(&dictionary->repairer, &dictionary->words, counts, letter_kinds, rule);
    if (ok) return capsule;
    Py_DECREF(capsule);
    return PyErr_NoMemory();
}

static PyObject *dictionary_words(PyObject *module, PyObject *capsule) {
    Dictionary *dictionary = PyCapsule_GetPointer(capsule, "dictionary");
    return dictionary ? bytes_object(dictionary->words.text) : NULL;
}

/* --- The Python tokenizer, as an encoder calls it --- */

/* An encoder, and the Python objects that it uses. */
typedef struct {
    Encoder encoder; /* first, so that its address is that of the whole */
    PyObject *dictionary, *classify, *tokenize;
    PyThreadState *thread; /* while `encode` runs without the GIL; otherwise NULL */
} PythonEncoder;

static bool read_character(PyObject *answer, Character *character) {
    int kind, starts_segment;
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(answer, "ipy#", &kind, &starts_segment, &bytes, &size)) return false;
    if (kind < SEPARATOR || kind > CONTEXTUAL || size > MAX_CHARACTER_BYTES) {
        refuse("a character of a known kind, in few bytes");
        return false;
    }
    character->kind = (uint8_t)kind;
    character->starts_segment = starts_segment;
    character->size = (uint8_t)size;
    memcpy(character->bytes, bytes, size);
    return true;
}

bool classify_in_python(Encoder *encoder, uint32_t code_point, Character *character) {
    PythonEncoder *self = (PythonEncoder *)encoder;
    PyEval_RestoreThread(self->thread);
    PyObject *answer = PyObject_CallFunction(self->classify, "C", (int)code_point);
    bool ok = answer && read_character(answer, character);
    Py_XDECREF(answer);
    PyEval_SaveThread();
    return ok;
}

bool tokenize_in_python(Encoder *encoder, Bytes segment, Buffer *tokens) {
    PythonEncoder *self = (PythonEncoder *)encoder;
    PyEval_RestoreThread(self->thread);
    PyObject *answer =
        PyObject_CallFunction(self->tokenize, "y#", segment.data, (Py_ssize_t)segment.size);
    Bytes bytes;
    bool ok = answer && bytes_of(answer, &bytes) && append(tokens, bytes.data, bytes.size);
    Py_XDECREF(answer);
    PyEval_SaveThread();
    return ok;
}

/* --- Encoders --- */

static void free_encoder(PyObject *capsule) {
    PythonEncoder *self = PyCapsule_GetPointer(capsule, "encoder");
    encoder_free(&self->encoder);
    Py_DECREF(self->dictionary);
    Py_DECREF(self->classify);
    Py_DECREF(self->tokenize);
    free(self);
}

static PyObject *new_encoder(PyObject *module, PyObject *args) {
    PyObject *dictionary_capsule, *classify, *tokenize;
    if (!PyArg_ParseTuple(args, "OOO", &dictionary_capsule, &classify, &tokenize)) return NULL;
    Dictionary *dictionary = PyCapsule_GetPointer(dictionary_capsule, "dictionary");
    if (!dictionary) return NULL;
    PythonEncoder *self = new_zeroed_table(sizeof *self);
    if (!self) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(self, "encoder", free_encoder);
    if (!capsule) {
        free(self);
        return NULL;
    }
    self->dictionary = Py_NewRef(dictionary_capsule);
    self->classify = Py_NewRef(classify);
    self->tokenize = Py_NewRef(tokenize);
    self->encoder.dictionary = dictionary;
    return capsule;
}

static PyObject *encode(PyObject *module, PyObject *args) {
    PyObject *capsule;
    Bytes texts;
    char terminator;
    if (!PyArg_ParseTuple(args, "OO&c", &capsule, bytes_of, &texts, &terminator)) return NULL;
    PythonEncoder *self = PyCapsule_GetPointer(capsule, "encoder");
    if (!self) return NULL;
    if (self->thread) return refuse("one caller at a time");

    Buffer ids = {0}, bounds = {0};
    self->thread = PyThreadState_Get(); /* set under the GIL, so that the check above is sound */
    PyEval_SaveThread();
    bool ok = encode_texts(&self->encoder, texts, (uint8_t)terminator, &ids, &bounds);
    PyEval_RestoreThread(self->thread);
    self->thread = NULL;

    PyObject *result = NULL;
    if (ok)
        result = Py_BuildValue("NN", bytes_object(ids), bytes_object(bounds));
    else if (!PyErr_Occurred())
        PyErr_NoMemory();
    free(ids.data);
    free(bounds.data);
    return result;
}

static PyMethodDef methods[] = {
    {"new_dictionary", new_dictionary, METH_VARARGS, NULL},
    {"dictionary_words", dictionary_words, METH_O, NULL},
    {"new_encoder", new_encoder, METH_VARARGS, NULL},
    {"encode", encode, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_text", .m_methods = methods};

PyMODINIT_FUNC PyInit__text(void) { return PyModule_Create(&definition); }
