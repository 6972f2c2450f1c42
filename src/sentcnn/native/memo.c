#include "memo.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SLOTS (1 << 19)
#define ARENA (1 << 22)  /* in units of 4 bytes */
#define LONGEST 96       /* bytes or ids; a longer piece is asked about each time */
#define PROBES 8

/* An entry of the arena is its byte count, its id count, its ids, then its bytes. */
typedef struct {
    int32_t slots[SLOTS]; /* 1 + where an entry starts; 0 is a free slot */
    int32_t arena[ARENA];
    size_t used, entries;
} Memo;

typedef struct {
    int32_t *at;
    size_t count, room;
} Ids;

static int append(Ids *ids, const int32_t *more, size_t count) {
    if (ids->count + count > ids->room) {
        size_t room = 2 * (ids->count + count) + 64;
        int32_t *at = realloc(ids->at, room * sizeof *at);
        if (!at) return -1;
        ids->at = at, ids->room = room;
    }
    for (size_t i = 0; i < count; i++) ids->at[ids->count++] = more[i];
    return 0;
}

/* The piece's entry, or NULL; *slot is then where to keep it (a taken one, if the run is full). */
static const int32_t *find(Memo *memo, const char *piece, size_t size, uint32_t hash, int32_t **slot) {
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        *slot = &memo->slots[(hash + probe) % SLOTS];
        if (!**slot) break;
        const int32_t *entry = memo->arena + **slot - 1;
        if ((size_t)entry[0] == size && !memcmp(entry + 2 + entry[1], piece, size)) return entry;
    }
    return NULL;
}

static void keep(Memo *memo, int32_t *slot, const char *piece, size_t size, const int32_t *ids,
                 size_t count) {
    if (size > LONGEST || count > LONGEST) return;
    size_t units = 2 + count + (size + 3) / 4;
    if (memo->used + units > ARENA || memo->entries > SLOTS / 2) { /* full: start again */
        memset(memo->slots, 0, sizeof memo->slots);
        memo->used = memo->entries = 0;
        return;
    }
    int32_t *entry = memo->arena + memo->used;
    entry[0] = (int32_t)size, entry[1] = (int32_t)count;
    memcpy(entry + 2, ids, count * sizeof *ids);
    memcpy(entry + 2 + count, piece, size);
    *slot = (int32_t)memo->used + 1;
    memo->used += units, memo->entries++;
}

/* Ask the tokenizer about a new piece. The caller holds the GIL. */
static int learn(Memo *memo, int32_t *slot, const char *piece, size_t size, PyObject *ask, Ids *ids) {
    PyObject *answer = PyObject_CallFunction(ask, "y#", piece, (Py_ssize_t)size);
    char *bytes;
    Py_ssize_t length;
    int status = answer ? PyBytes_AsStringAndSize(answer, &bytes, &length) : -1;
    if (!status) status = append(ids, (const int32_t *)bytes, length / sizeof(int32_t));
    if (!status) keep(memo, slot, piece, size, (const int32_t *)bytes, length / sizeof(int32_t));
    Py_XDECREF(answer);
    return status;
}

PyObject *encode(PyObject *module, PyObject *args) {
    PyObject *capsule, *texts, *ask, *result = NULL;
    if (!PyArg_ParseTuple(args, "OO!O", &capsule, &PyTuple_Type, &texts, &ask)) return NULL;
    Memo *memo = PyCapsule_GetPointer(capsule, "memo");
    if (!memo) return NULL;
    Py_ssize_t count = PyTuple_Size(texts);
    struct { char *at; Py_ssize_t size; } *spans = calloc(count + 1, sizeof *spans);
    int64_t *bounds = calloc(count + 1, sizeof *bounds);
    Ids ids = {0};
    int status = spans && bounds ? 0 : -1;
    for (Py_ssize_t b = 0; b < count && !status; b++)
        status = PyBytes_AsStringAndSize(PyTuple_GetItem(texts, b), &spans[b].at, &spans[b].size);

    PyThreadState *python = PyEval_SaveThread();
    for (Py_ssize_t b = 0; b < count && !status; b++) {
        const char *text = spans[b].at;
        for (Py_ssize_t at = 0; at < spans[b].size && !status; at++) {
            const char *piece = text + at;
            uint32_t hash = 2166136261u; /* FNV-1a */
            for (; at < spans[b].size && text[at] != ' '; at++)
                hash = (hash ^ (uint8_t)text[at]) * 16777619u;
            size_t size = text + at - piece;
            int32_t *slot;
            const int32_t *entry = find(memo, piece, size, hash, &slot);
            if (entry) {
                status = append(&ids, entry + 2, entry[1]);
            } else {
                PyEval_RestoreThread(python);
                status = learn(memo, slot, piece, size, ask, &ids);
                python = PyEval_SaveThread();
            }
        }
        bounds[b + 1] = (int64_t)ids.count;
    }
    PyEval_RestoreThread(python);

    if (!status)
        result = Py_BuildValue("y#y#", ids.at ? (char *)ids.at : "", ids.count * sizeof *ids.at,
                               (char *)bounds, (count + 1) * sizeof *bounds);
    else if (!PyErr_Occurred())
        PyErr_NoMemory();
    free(spans), free(bounds), free(ids.at);
    return result;
}

static void free_memo(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, "memo")); }

PyObject *new_memo(PyObject *module, PyObject *unused) {
    Memo *memo = calloc(1, sizeof *memo);
    PyObject *capsule = memo ? PyCapsule_New(memo, "memo", free_memo) : PyErr_NoMemory();
    if (!capsule) free(memo);
    return capsule;
}
