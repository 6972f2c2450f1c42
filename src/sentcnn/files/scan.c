/* The Python module `_scan`, which `_scan.pyi` describes. It checks UTF-8, and it checks lines of
 * JSON and copies one string out of each, without the GIL and without objects.
 *
 * Python's parser is the definition. This accepts only strict, ordinary rows, and leaves the rest
 * to it: faults, but also NaN, half a surrogate pair, a repeated key, or a text that is no string.
 * Every line ends in a line feed, which no token may hold, so each loop stops there.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define END_OF_TEXT 0xFF
#define LEFT_TO_PYTHON 0xFE
#define MAX_DEPTH 64
#define MAX_NUMBER_BYTES 100
#define WORD 8 /* bytes that are tested at once */

typedef struct {
    uint8_t *data;
    size_t size;
} Bytes;

typedef struct {
    const uint8_t *at, *end; /* the next byte, and the end of all the lines */
    /* Strings are decoded past the ends of these two, which only grow to keep one. */
    Bytes texts, keys;
} Scanner;

static inline void skip_space(Scanner *s) {
    while (*s->at == ' ' || *s->at == '\t' || *s->at == '\r') s->at++;
}

static inline bool take(Scanner *s, uint8_t mark) {
    skip_space(s);
    if (*s->at != mark) return false;
    s->at++;
    return true;
}

/* --- Strings --- */

static inline bool is_plain(uint8_t byte) {
    return byte >= ' ' && byte != '"' && byte != '\\';
}

/* Whether `is_plain` holds for each byte. A difference that borrows sets a clear top bit. */
static inline bool are_plain(uint64_t bytes) {
    const uint64_t ones = 0x0101010101010101u;
    uint64_t quotes = (bytes ^ ones * '"') - ones, backslashes = (bytes ^ ones * '\\') - ones;
    return !(((bytes - ones * ' ') | quotes | backslashes) & ~bytes & ones * 0x80);
}

/* The value of four hexadecimal digits, or -1. */
static inline int32_t hexadecimal(const uint8_t *digits) {
    int32_t value = 0;
    for (int i = 0; i < 4; i++) {
        uint8_t digit = digits[i] - '0', letter = (digits[i] | 0x20) - 'a';
        if (digit > 9 && letter > 5) return -1;
        value = value << 4 | (digit <= 9 ? digit : 10 + letter);
    }
    return value;
}

static inline uint8_t *put_code_point(uint8_t *out, int32_t code) {
    static const uint8_t first_bits[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (uint8_t)(first_bits[more] | code >> 6 * more);
    while (more--) *out++ = 0x80 | (code >> 6 * more & 0x3F);
    return out;
}

/* The character of the escape at `*at`, which then moves past it; or -1. */
static inline int32_t take_escape(const uint8_t **at) {
    static const uint8_t meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                          ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    const uint8_t *escape = *at;
    if (escape[1] != 'u') {
        *at += 2;
        return meanings[escape[1]] ? meanings[escape[1]] : -1;
    }
    int32_t high = hexadecimal(escape + 2);
    if (high < 0) return -1;
    *at += 6;
    if (high < 0xD800 || high > 0xDFFF) return high;
    int32_t low = escape[6] == '\\' && escape[7] == 'u' ? hexadecimal(escape + 8) : -1;
    if (high > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return -1;
    *at += 6;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/* Decode the string whose opening quote has been taken. Returns the end of what it wrote, or NULL.
 * It writes no more bytes than it reads. */
static uint8_t *take_string(Scanner *s, uint8_t *out) {
    const uint8_t *at = s->at, *end = s->end;
    for (;;) {
        if (*at == '"') {
            s->at = at + 1;
            return out;
        } else if (*at == '\\') {
            int32_t code = take_escape(&at);
            if (code < 0) return NULL;
            out = put_code_point(out, code);
        } else if (*at >= ' ') {
            for (uint64_t bytes; end - at > WORD; at += WORD, out += WORD) {
                memcpy(&bytes, at, WORD);
                if (!are_plain(bytes)) break;
                memcpy(out, &bytes, WORD);
            }
            while (is_plain(*at)) *out++ = *at++;
        } else {
            return NULL;
        }
    }
}

/* --- Values --- */

static bool take_digits(Scanner *s) {
    const uint8_t *start = s->at;
    while (*s->at >= '0' && *s->at <= '9') s->at++;
    return s->at > start;
}

/* Take the next byte if it is either of two. */
static bool take_either(Scanner *s, uint8_t one, uint8_t other) {
    bool found = *s->at == one || *s->at == other;
    s->at += found;
    return found;
}

static bool take_number(Scanner *s) {
    const uint8_t *start = s->at;
    take_either(s, '-', '-');
    if (!take_either(s, '0', '0') && !take_digits(s)) return false;
    if (take_either(s, '.', '.') && !take_digits(s)) return false;
    if (take_either(s, 'e', 'E')) {
        take_either(s, '+', '-');
        if (!take_digits(s)) return false;
    }
    return s->at - start <= MAX_NUMBER_BYTES;
}

static bool take_word(Scanner *s, const char *word) {
    size_t size = strlen(word);
    if ((size_t)(s->end - s->at) <= size || memcmp(s->at, word, size)) return false;
    s->at += size;
    return true;
}

static bool take_value(Scanner *s, Bytes path, int depth);

static bool take_text(Scanner *s) {
    if (!take(s, '"')) return take_word(s, "null");
    uint8_t *end = take_string(s, s->texts.data + s->texts.size);
    if (end) s->texts.size = end - s->texts.data;
    return end;
}

static const Bytes NO_PATH = {NULL, 0};

/* The members of an object whose brace has been taken. The dotted `path` leads to the text. */
static bool take_members(Scanner *s, Bytes path, int depth) {
    if (take(s, '}')) return true;
    int keys_on_path = 0;
    do {
        uint8_t *key = s->keys.data + s->keys.size;
        uint8_t *key_end = take(s, '"') ? take_string(s, key) : NULL;
        if (!key_end || !take(s, ':')) return false;
        size_t size = key_end - key;
        if (depth == 0) {
            *key_end = END_OF_TEXT;
            s->keys.size += size + 1;
        }
        bool begins_path = path.data && size <= path.size && !memcmp(key, path.data, size);
        bool is_text = begins_path && size == path.size;
        bool holds_text = begins_path && !is_text && path.data[size] == '.';
        if ((keys_on_path += is_text || holds_text) > 1) return false;
        Bytes inner = holds_text ? (Bytes){path.data + size + 1, path.size - size - 1} : NO_PATH;
        if (!(is_text ? take_text(s) : take_value(s, inner, depth + 1))) return false;
    } while (take(s, ','));
    return take(s, '}');
}

static bool take_value(Scanner *s, Bytes path, int depth) {
    if (depth > MAX_DEPTH) return false;
    if (take(s, '"')) return take_string(s, s->texts.data + s->texts.size);
    if (take(s, '{')) return take_members(s, path, depth);
    if (take(s, '[')) {
        if (take(s, ']')) return true;
        do {
            if (!take_value(s, NO_PATH, depth + 1)) return false;
        } while (take(s, ','));
        return take(s, ']');
    }
    return take_word(s, "true") || take_word(s, "false") || take_word(s, "null") || take_number(s);
}

/* --- Lines --- */

static bool scan_lines(Scanner *s, Bytes path) {
    size_t size = s->end - s->at, earlier_keys = 0; /* where the keys that were last kept begin */
    /* A line of one byte, its line feed, gives two bytes of texts. */
    if (!(s->texts.data = malloc(2 * size + 1)) || !(s->keys.data = malloc(size + 1))) return false;
    while (s->at < s->end) {
        const uint8_t *line = s->at;
        size_t text_start = s->texts.size, keys_start = s->keys.size;
        if (!take(s, '{') || !take_members(s, path, 0) || !take(s, '\n')) {
            s->at = (const uint8_t *)memchr(line, '\n', s->end - line) + 1;
            s->texts.data[text_start] = LEFT_TO_PYTHON;
            s->texts.size = text_start + 1;
            s->keys.size = keys_start;
        }
        s->texts.data[s->texts.size++] = END_OF_TEXT;

        size_t keys_size = s->keys.size - keys_start;
        if (keys_size == keys_start - earlier_keys &&
            !memcmp(s->keys.data + earlier_keys, s->keys.data + keys_start, keys_size))
            s->keys.size = keys_start; /* most rows have the keys of the row before */
        else
            earlier_keys = keys_start;
    }
    return true;
}

static PyObject *scan_json(PyObject *module, PyObject *args) {
    uint8_t *lines, *path;
    Py_ssize_t size, path_size;
    if (!PyArg_ParseTuple(args, "y#y#", &lines, &size, &path, &path_size)) return NULL;
    if (size && lines[size - 1] != '\n')
        return PyErr_Format(PyExc_ValueError, "the scanner needs a line feed after each line");

    Scanner s = {.at = lines, .end = lines + size};
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = scan_lines(&s, (Bytes){path, (size_t)path_size});
    PyEval_RestoreThread(thread);

    PyObject *result = ok ? Py_BuildValue("y#y#", s.texts.data, (Py_ssize_t)s.texts.size,
                                          s.keys.data, (Py_ssize_t)s.keys.size)
                          : PyErr_NoMemory();
    free(s.texts.data);
    free(s.keys.data);
    return result;
}

/* --- UTF-8 --- */

/* Whether the byte at `at` cannot follow the three before it. With no branch, it is vectorised. */
static inline uint8_t is_misplaced(const uint8_t *at) {
    uint8_t byte = at[0], last = at[-1];
    uint8_t must_continue = (last >= 0xC0) | (at[-2] >= 0xE0) | (at[-3] >= 0xF0);
    uint8_t overlong = ((byte & 0xFE) == 0xC0) | ((last == 0xE0) & (byte < 0xA0)) |
                       ((last == 0xF0) & (byte < 0x90));
    uint8_t surrogate = (last == 0xED) & (byte >= 0xA0);
    uint8_t too_large = (byte >= 0xF5) | ((last == 0xF4) & (byte >= 0x90));
    return (must_continue ^ ((byte & 0xC0) == 0x80)) | overlong | surrogate | too_large;
}

static PyObject *is_utf8(PyObject *module, PyObject *object) {
    const uint8_t *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(object, (char **)&data, &size)) return NULL;
    /* The first three bytes are checked in a copy, after zeros. Python ends all bytes with a zero,
     * which is misplaced if the last character is cut. */
    uint8_t head[6] = {0};
    memcpy(head + 3, data, size < 3 ? size : 3);
    uint8_t faults = is_misplaced(head + 3) | is_misplaced(head + 4) | is_misplaced(head + 5);
    for (Py_ssize_t i = 3; i < size + 1; i++) faults |= is_misplaced(data + i);
    return PyBool_FromLong(!faults);
}

static PyMethodDef methods[] = {
    {"is_utf8", is_utf8, METH_O, NULL},
    {"scan_json", scan_json, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_scan", .m_methods = methods};

PyMODINIT_FUNC PyInit__scan(void) { return PyModule_Create(&definition); }
