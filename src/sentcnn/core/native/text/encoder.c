#include "encoder.h"

/* When the remembered segments pass either limit, they are forgotten. */
#define MAX_SEGMENTS (1 << 18)
#define MAX_SEGMENT_BYTES (12 << 20)

#define PIECES_AT_ONCE 256
#define WORDS_AT_ONCE 256
#define SPARE_BYTES 16 /* that `begin_search` may read */

/* --- Tokens --- */

/* A word that waits for its id. A dictionary is seldom in the cache, so words wait together. */
typedef struct {
    size_t start, size; /* in `letters` */
    size_t place;       /* of its id, in bytes */
    Bytes piece;        /* that it is in */
    Search search;
} Word;

/* A token's id, or 0 if memory ran out. */
static int32_t id_of(Dictionary *dictionary, Bytes token) {
    int32_t number = table_find(&dictionary->words, token);
    if (number != NOT_FOUND) return FIRST_WORD_ID + number;
    if (!dictionary->grows) return UNKNOWN_ID;
    number = dictionary->words.count;
    return table_add(&dictionary->words, token) ? FIRST_WORD_ID + number : 0;
}

/* The negated id of an unknown token's repair, or UNKNOWN_ID. */
static int32_t id_of_repair(const Dictionary *dictionary, Bytes token) {
    int32_t number = repair(&dictionary->repairer, token);
    return number == NOT_FOUND ? UNKNOWN_ID : -(FIRST_WORD_ID + number);
}

/* Whether a piece can have typos. Few pieces have an unknown word that needs to ask. */
static bool may_repair(Encoder *encoder, Bytes piece) {
    if (!encoder->dictionary->repairer.slots) return false;
    if (encoder->asked_piece != piece.data) encoder->is_identifier = is_identifier(piece);
    encoder->asked_piece = piece.data;
    return !encoder->is_identifier;
}

/* Write the ids of the waiting words into their places. */
static bool look_up_words(Encoder *encoder, Buffer *ids) {
    Dictionary *dictionary = encoder->dictionary;
    Word *words = (Word *)encoder->waiting.data;
    size_t count = encoder->waiting.size / sizeof(Word);
    encoder->waiting.size = encoder->letters.size = 0;
    for (size_t i = 0; i < count; i++) {
        Bytes word = {encoder->letters.data + words[i].start, words[i].size};
        words[i].search = begin_search(&dictionary->words, word);
    }
    for (size_t i = 0; i < count; i++) {
        Bytes word = {encoder->letters.data + words[i].start, words[i].size};
        int32_t id = dictionary->grows
                         ? id_of(dictionary, word)
                         : FIRST_WORD_ID + finish_search(&dictionary->words, word, words[i].search);
        if (id == UNKNOWN_ID && may_repair(encoder, words[i].piece))
            id = id_of_repair(dictionary, word);
        if (!id) return false;
        memcpy(ids->data + words[i].place, &id, sizeof id);
    }
    return true;
}

/* The `letters` from `start` on are a word. Keep the next place in `ids` for it. */
static inline bool add_word(Encoder *encoder, size_t start, Buffer *ids) {
    if (!reserve(&encoder->waiting, sizeof(Word))) return false;
    Word *word = (Word *)(encoder->waiting.data + encoder->waiting.size);
    word->start = start;
    word->size = encoder->letters.size - start;
    word->place = ids->size;
    word->piece = encoder->piece;
    encoder->waiting.size += sizeof(Word);
    ids->size += sizeof(int32_t);
    /* A dictionary that grows numbers its words in the order of the text. */
    bool is_due = encoder->dictionary->grows || encoder->waiting.size == WORDS_AT_ONCE * sizeof(Word);
    return !is_due || look_up_words(encoder, ids);
}

static inline bool append_id(Buffer *ids, int32_t id) {
    return id != 0 && append(ids, &id, sizeof id);
}

/* --- Segments --- */

static Character *learn_character(Encoder *encoder, uint32_t code_point) {
    Character **page = &encoder->character_pages[code_point / PAGE_CHARACTERS];
    if (!*page) *page = calloc(PAGE_CHARACTERS, sizeof(Character));
    if (!*page) return NULL;
    Character *character = &(*page)[code_point % PAGE_CHARACTERS];
    return classify_in_python(encoder, code_point, character) ? character : NULL;
}

/* Take a character from `rest`, and say what the tokenizer does with it. NULL on failure. */
static inline Character *take_character(Encoder *encoder, Bytes *rest) {
    uint32_t code_point = take_code_point(rest);
    Character *page = encoder->character_pages[code_point / PAGE_CHARACTERS];
    if (page && page[code_point % PAGE_CHARACTERS].kind != UNSEEN)
        return &page[code_point % PAGE_CHARACTERS];
    return learn_character(encoder, code_point);
}

typedef enum { FAILED, ENCODED, NOT_PLAIN } Outcome;

/* Encode text in which each run of letters is a word. At a CONTEXTUAL character it gives up, and
 * leaves `ids` as they were. */
static Outcome encode_plain(Encoder *encoder, Bytes text, Buffer *ids) {
    Buffer *letters = &encoder->letters;
    if (!reserve(letters, text.size * MAX_CHARACTER_BYTES + SPARE_BYTES)) return FAILED;
    if (!reserve(ids, text.size * sizeof(int32_t))) return FAILED;
    size_t ids_before = ids->size;
    while (text.size) {
        size_t start = letters->size;
        uint8_t *next_letter = letters->data + start;
        Character *character;
        do {
            if (!(character = take_character(encoder, &text))) return FAILED;
            if (character->kind != LETTER) break;
            /* A copy of constant size is quicker than one of the exact size. */
            memcpy(next_letter, character->bytes, MAX_CHARACTER_BYTES);
            next_letter += character->size;
        } while (text.size);
        if (character->kind == CONTEXTUAL) {
            if (!look_up_words(encoder, ids)) return FAILED; /* while they have their places */
            ids->size = ids_before;
            return NOT_PLAIN;
        }
        letters->size = next_letter - letters->data;
        if (letters->size > start && !add_word(encoder, start, ids)) return FAILED;
        if (character->kind != WHOLE_TOKEN) continue;
        if (!character->id)
            character->id = id_of(encoder->dictionary, (Bytes){character->bytes, character->size});
        if (!append_id(ids, character->id)) return FAILED;
    }
    return ENCODED;
}

static void forget_segments(Encoder *encoder) {
    table_clear(&encoder->segments);
    encoder->segment_ids.size = 0;
    encoder->segment_ends.size = 0;
}

/* Have Python tokenize a segment, and remember its ids as those of the last of `segments`. */
static bool learn_segment(Encoder *encoder, Bytes segment) {
    size_t bytes_used = encoder->segments.text.size + encoder->segment_ids.size;
    if (encoder->segments.count >= MAX_SEGMENTS || bytes_used > MAX_SEGMENT_BYTES)
        forget_segments(encoder);

    encoder->scratch.size = 0;
    if (!tokenize_in_python(encoder, segment, &encoder->scratch)) return false;
    Bytes tokens = {encoder->scratch.data, encoder->scratch.size};
    bool ok = true;
    while (ok && tokens.size) {
        Bytes token = take_until(&tokens, '\n');
        int32_t id = id_of(encoder->dictionary, token);
        if (id == UNKNOWN_ID) id = id_of_repair(encoder->dictionary, token);
        ok = append_id(&encoder->segment_ids, id);
    }
    ok = ok && append(&encoder->segment_ends, &encoder->segment_ids.size, sizeof(size_t));
    ok = ok && table_add(&encoder->segments, segment);
    if (!ok) forget_segments(encoder); /* or the three would be out of step */
    return ok;
}

static bool encode_contextual_segment(Encoder *encoder, Bytes segment, Buffer *ids) {
    int32_t number = table_find(&encoder->segments, segment);
    if (number == NOT_FOUND) {
        if (!learn_segment(encoder, segment)) return false;
        number = encoder->segments.count - 1;
    }
    const size_t *ends = (const size_t *)encoder->segment_ends.data;
    for (size_t at = number ? ends[number - 1] : 0; at < ends[number]; at += sizeof(int32_t)) {
        int32_t id = *(const int32_t *)(encoder->segment_ids.data + at);
        if (!append_id(ids, id < 0 && !may_repair(encoder, encoder->piece) ? UNKNOWN_ID : id))
            return false;
    }
    return true;
}

/* --- Pieces --- */

/* Encode each segment that has a CONTEXTUAL character through Python, and all between them here. */
static bool encode_segments(Encoder *encoder, Bytes piece, Buffer *ids) {
    const uint8_t *plain_start = piece.data; /* of all that is not yet encoded */
    const uint8_t *segment_start = piece.data;
    bool contextual = false; /* whether the present segment is */
    for (Bytes rest = piece;;) {
        const uint8_t *here = rest.data;
        bool at_end = !rest.size;
        const Character *character = at_end ? NULL : take_character(encoder, &rest);
        if (!at_end && !character) return false;

        if (at_end || character->starts_segment) {
            if (contextual) {
                Bytes plain = {plain_start, segment_start - plain_start};
                Bytes segment = {segment_start, here - segment_start};
                if (encode_plain(encoder, plain, ids) != ENCODED) return false;
                if (!encode_contextual_segment(encoder, segment, ids)) return false;
                plain_start = here;
            }
            segment_start = here;
            contextual = false;
        }
        if (at_end) {
            Bytes plain = {plain_start, here - plain_start};
            return encode_plain(encoder, plain, ids) == ENCODED;
        }
        contextual |= character->kind == CONTEXTUAL;
    }
}

static bool encode_piece(Encoder *encoder, Bytes piece, Buffer *ids) {
    encoder->piece = piece;
    /* Most pieces are plain. But a dictionary that grows would keep the words of a failed try. */
    Outcome outcome = encoder->dictionary->grows ? NOT_PLAIN : encode_plain(encoder, piece, ids);
    return outcome == NOT_PLAIN ? encode_segments(encoder, piece, ids) : outcome == ENCODED;
}

/* --- Texts --- */

typedef struct {
    Key key;
    Bucket *bucket;     /* which may hold other pieces; NULL if this one has no key */
    const uint8_t *end; /* the space or the terminator after it */
} Piece;

/* A piece that the cache lacked, and where its ids are, in bytes. */
typedef struct {
    const Piece *piece;
    size_t start, size;
} NewPiece;

static void cache_piece(NewPiece new, const Buffer *ids) {
    if (!new.piece->bucket || new.size > MAX_CACHED_IDS * sizeof(int32_t)) return;
    CachedPiece *cached = new.piece->bucket->pieces;
    if (!same_key(cached->key, new.piece->key)) cached[1] = cached[0];
    cached->key = new.piece->key;
    cached->id_count = (int32_t)(new.size / sizeof(int32_t));
    memcpy(cached->ids, ids->data + new.start, sizeof cached->ids);
}

/* Encode `count` pieces that follow one another from `start` on. */
static bool encode_pieces(Encoder *encoder, const uint8_t *start, const Piece *pieces, int count,
                          uint8_t terminator, Buffer *ids, Buffer *bounds) {
    const size_t room = (size_t)count * MAX_CACHED_IDS * sizeof(int32_t);
    if (!reserve(ids, room)) return false;
    NewPiece new_pieces[PIECES_AT_ONCE + BLOCK_BYTES];
    int new_count = 0;
    uint8_t *next_id = ids->data + ids->size;
    for (const Piece *piece = pieces; piece < pieces + count; start = piece++->end + 1) {
        const CachedPiece *cached = piece->bucket ? piece->bucket->pieces : NULL;
        if (cached) cached += !same_key(cached->key, piece->key);
        if (cached && same_key(cached->key, piece->key)) {
            memcpy(next_id, cached->ids, sizeof cached->ids);
            next_id += cached->id_count * sizeof(int32_t);
        } else {
            size_t before = ids->size = next_id - ids->data;
            if (!encode_piece(encoder, (Bytes){start, piece->end - start}, ids)) return false;
            if (!reserve(ids, room)) return false;
            new_pieces[new_count++] = (NewPiece){piece, before, ids->size - before};
            next_id = ids->data + ids->size;
        }
        if (*piece->end == terminator) {
            int64_t bound = (next_id - ids->data) / sizeof(int32_t);
            if (!append(bounds, &bound, sizeof bound)) return false;
        }
    }
    ids->size = next_id - ids->data;
    if (!look_up_words(encoder, ids)) return false;
    for (int i = 0; i < new_count; i++) cache_piece(new_pieces[i], ids);
    return true;
}

bool encode_texts(Encoder *encoder, Bytes texts, uint8_t terminator, Buffer *ids, Buffer *bounds) {
    int64_t first_bound = 0;
    encoder->asked_piece = NULL;
    encoder->waiting.size = encoder->letters.size = 0; /* after a failure, some may be left */
    if (!reserve(ids, texts.size / 2) || !append(bounds, &first_bound, sizeof first_bound))
        return false;
    size_t misalignment = (0 - (uintptr_t)encoder->cache) % sizeof(Bucket);
    Bucket *cache = (Bucket *)((uint8_t *)encoder->cache + misalignment);

    /* Many pieces are found before any is looked up, so their buckets arrive from memory together. */
    const uint8_t *start = texts.data; /* of the next piece */
    const uint8_t *texts_end = texts.data + texts.size;
    while (texts.size) {
        Piece pieces[PIECES_AT_ONCE + BLOCK_BYTES];
        const uint8_t *first_start = start;
        int count = 0;
        while (texts.size && count < PIECES_AT_ONCE) {
            bool is_whole = texts.size >= BLOCK_BYTES; /* a constant size is much quicker */
            uint64_t ends = is_whole ? find_piece_ends(texts.data, BLOCK_BYTES, terminator)
                                     : find_piece_ends(texts.data, texts.size, terminator);
            for (; ends; ends &= ends - 1) {
                Piece *piece = &pieces[count++];
                piece->end = texts.data + lowest_bit(ends);
                piece->bucket = NULL;
                if (piece->end - start < KEY_BYTES && texts_end - start >= KEY_BYTES) {
                    piece->key = key_of((Bytes){start, piece->end - start});
                    piece->bucket = bucket_of(cache, piece->key);
                    prefetch(piece->bucket);
                }
                start = piece->end + 1;
            }
            skip(&texts, is_whole ? BLOCK_BYTES : texts.size);
        }
        if (!encode_pieces(encoder, first_start, pieces, count, terminator, ids, bounds))
            return false;
    }
    return true;
}

void encoder_free(Encoder *encoder) {
    for (size_t page = 0; page < CODE_POINTS / PAGE_CHARACTERS; page++)
        free(encoder->character_pages[page]);
    table_clear(&encoder->segments);
    free(encoder->segment_ids.data);
    free(encoder->segment_ends.data);
    free(encoder->scratch.data);
    free(encoder->letters.data);
    free(encoder->waiting.data);
}
