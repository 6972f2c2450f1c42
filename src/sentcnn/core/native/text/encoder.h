/* UTF-8 text to token ids, for any of the tokenizers, without the GIL.
 *
 * No tokenizer's rules are written here. The encoder asks the Python tokenizer what it does with
 * each new character (`text/encoder.py`), and hands it the rare stretches of text whose tokens
 * do not follow from their characters one by one.
 *
 *   piece    the bytes between two spaces; no tokenizer looks beyond one
 *   segment  a part of a piece, which ends before the next character that `starts_segment`
 */
#ifndef SENTCNN_ENCODER_H
#define SENTCNN_ENCODER_H

#include "piece_cache.h"
#include "repair.h"

/* As in `text/packed.py`. A repaired token's id is negated. */
#define UNKNOWN_ID 1
#define FIRST_WORD_ID 2 /* so FIRST_WORD_ID + NOT_FOUND is UNKNOWN_ID */

/* Any number of encoders may share a dictionary, unless it grows. */
typedef struct {
    StringTable words;
    Repairer repairer;
    bool grows; /* whether an unknown token becomes a new word */
} Dictionary;

/* As in `text/encoder.py`, but for UNSEEN. */
enum { UNSEEN, SEPARATOR, LETTER, WHOLE_TOKEN, CONTEXTUAL };

#define MAX_CHARACTER_BYTES 9
typedef struct {
    int32_t id; /* of a WHOLE_TOKEN; 0 until it is looked up */
    uint8_t kind;
    bool starts_segment;
    uint8_t size;
    uint8_t bytes[MAX_CHARACTER_BYTES]; /* what it becomes in a token */
} Character;

#define PAGE_CHARACTERS 256

/* One thread's encoder. It starts as all zeros but for its dictionary. */
typedef struct {
    Dictionary *dictionary;
    Buffer scratch; /* the tokens of a segment */
    Buffer letters; /* of the waiting words, end to end */
    Buffer waiting; /* the words whose ids are not yet looked up */
    Character *character_pages[CODE_POINTS / PAGE_CHARACTERS];

    /* The segments that Python has tokenized, and their ids. */
    StringTable segments;
    Buffer segment_ids;  /* int32, one segment's after another's */
    Buffer segment_ends; /* size_t [segments]: where each one's ids end, in bytes */

    Bytes piece; /* the one being encoded */
    const uint8_t *asked_piece; /* the last of which `may_repair` was asked, and the answer: */
    bool is_identifier;

    Bucket cache[(1 << CACHE_BITS) + 1]; /* one is spare, so that the rest can be aligned */
} Encoder;

/* module.c: the questions that an encoder asks of the Python tokenizer. Each is false on failure. */
bool classify_in_python(Encoder *encoder, uint32_t code_point, Character *character);
bool tokenize_in_python(Encoder *encoder, Bytes segment, Buffer *lines_of_tokens);

/* Encode `texts`, each of which ends in the byte `terminator`. `ids` gains int32 [all tokens], and
 * `bounds` int64 [texts + 1], so that text b's ids are ids[bounds[b] .. bounds[b + 1]). */
bool encode_texts(Encoder *encoder, Bytes texts, uint8_t terminator, Buffer *ids, Buffer *bounds);

/* Free what an encoder has allocated. */
void encoder_free(Encoder *encoder);

#endif
