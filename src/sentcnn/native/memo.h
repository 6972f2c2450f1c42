/* Texts to token ids, without tokenizing: a text is cut at spaces, and each piece is looked up in a
 * bounded memory of what the Python tokenizer answered for it. So the tokenizer is defined once. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* new_memo() -> memo */
PyObject *new_memo(PyObject *module, PyObject *unused);

/* encode(memo, texts: tuple[bytes], ask: Callable[[bytes], bytes]) -> (tokens, bounds), the bytes
 * of int32 and int64 arrays. `ask` gives a piece's ids as int32. One thread at a time for a memo. */
PyObject *encode(PyObject *module, PyObject *args);
