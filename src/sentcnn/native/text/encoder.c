#include "encoder.h"

/* When the remembered segments pass either limit, they are forgotten. */
#define MOST_SEGMENTS (1 << 18)
#define MOST_SEGMENT_BYTES (12 << 20)

/* --- Tokens --- */

/* A token's id, negated if it is a repair; or 0 if memory ran out. */
static int32_t id_of(Dictionary *dictionary, Bytes token, bool may_repair) {
    int32_t number = table_find(&dictionary->words, token);
    if (number != NOT_FOUND) return FIRST_WORD_ID + number;
    if (dictionary->grows) {
        number = dictionary->words.count;
        return table_add(&dictionary->words, token) ? FIRST_WORD_ID + number : 0;
    }
    if (may_repair) number = repair(&dictionary->repairer, token);
    return number == NOT_FOUND ? UNKNOWN_ID : -(FIRST_WORD_ID + number);
}

static inline bool append_id(Buffer *ids, int32_t id) {
    return id != 0 && append(ids, &id, sizeof id);
}

/* --- Segments --- */

/* Take a character from `rest`, and say what the tokenizer does with it. NULL on failure. */
static inline Character *take_character(Encoder *encoder, Bytes *rest) {
    uint32_t code_point = take_code_point(rest);
    Character **page = &encoder->character_pages[code_point / PAGE_CHARACTERS];
    if (!*page) *page = calloc(PAGE_CHARACTERS, sizeof(Character));
    if (!*page) return NULL;
    Character *character = &(*page)[code_point % PAGE_CHARACTERS];
    if (character->kind != UNSEEN) return character;
    Tokenizer *tokenizer = &encoder->tokenizer;
    return tokenizer->classify(tokenizer->context, code_point, character) ? character : NULL;
}

/* Encode the word in `encoder->scratch`, if there is one, and start the next. */
static bool end_word(Encoder *encoder, bool may_repair, Buffer *ids) {
    Bytes word = {encoder->scratch.data, encoder->scratch.size};
    encoder->scratch.size = 0;
    return !word.size || append_id(ids, id_of(encoder->dictionary, word, may_repair));
}

/* Encode a segment with no CONTEXTUAL character: each run of letters is a word. */
static bool encode_plain_segment(Encoder *encoder, Bytes segment, bool may_repair, Buffer *ids) {
    Buffer *word = &encoder->scratch;
    word->size = 0;
    while (segment.size) {
        Character *character = take_character(encoder, &segment);
        if (!character) return false;
        if (character->kind == LETTER) {
            /* A copy of constant size is quicker than one of the exact size. */
            if (!reserve(word, MOST_CHARACTER_BYTES)) return false;
            memcpy(word->data + word->size, character->bytes, MOST_CHARACTER_BYTES);
            word->size += character->size;
            continue;
        }
        if (word->size && !end_word(encoder, may_repair, ids)) return false;
        if (character->kind == SEPARATOR) continue;
        Bytes token = {character->bytes, character->size};
        if (!character->id) character->id = id_of(encoder->dictionary, token, false);
        if (!append_id(ids, character->id)) return false;
    }
    return end_word(encoder, may_repair, ids);
}

static void forget_segments(Encoder *encoder) {
    table_clear(&encoder->segments);
    encoder->segment_ids.size = 0;
    encoder->segment_ends.size = 0;
}

/* Have Python tokenize a segment, and remember its ids as those of the last of `segments`. */
static bool learn_segment(Encoder *encoder, Bytes segment) {
    size_t bytes_used = encoder->segments.text.size + encoder->segment_ids.size;
    if (encoder->segments.count >= MOST_SEGMENTS || bytes_used > MOST_SEGMENT_BYTES)
        forget_segments(encoder);

    Tokenizer *tokenizer = &encoder->tokenizer;
    encoder->scratch.size = 0;
    if (!tokenizer->tokenize(tokenizer->context, segment, &encoder->scratch)) return false;
    Bytes tokens = {encoder->scratch.data, encoder->scratch.size};
    bool ok = true;
    while (ok && tokens.size) {
        int32_t id = id_of(encoder->dictionary, take_until(&tokens, '\n'), true);
        ok = append_id(&encoder->segment_ids, id);
    }
    ok = ok && append(&encoder->segment_ends, &encoder->segment_ids.size, sizeof(size_t));
    ok = ok && table_add(&encoder->segments, segment);
    if (!ok) forget_segments(encoder); /* or the three would be out of step */
    return ok;
}

static bool encode_contextual_segment(Encoder *encoder, Bytes segment, bool may_repair,
                                      Buffer *ids) {
    int32_t number = table_find(&encoder->segments, segment);
    if (number == NOT_FOUND) {
        if (!learn_segment(encoder, segment)) return false;
        number = encoder->segments.count - 1;
    }
    const size_t *ends = (const size_t *)encoder->segment_ends.data;
    for (size_t at = number ? ends[number - 1] : 0; at < ends[number]; at += sizeof(int32_t)) {
        int32_t id = *(const int32_t *)(encoder->segment_ids.data + at);
        if (!append_id(ids, id < 0 && !may_repair ? UNKNOWN_ID : id)) return false;
    }
    return true;
}

/* --- Pieces --- */

/* Encode each segment that has a CONTEXTUAL character through Python, and all between them here. */
static bool encode_piece(Encoder *encoder, Bytes piece, Buffer *ids) {
    bool may_repair = encoder->dictionary->repairer.slots && !is_identifier(piece);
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
                if (!encode_plain_segment(encoder, plain, may_repair, ids)) return false;
                if (!encode_contextual_segment(encoder, segment, may_repair, ids)) return false;
                plain_start = here;
            }
            segment_start = here;
            contextual = false;
        }
        if (at_end) {
            Bytes plain = {plain_start, here - plain_start};
            return encode_plain_segment(encoder, plain, may_repair, ids);
        }
        contextual |= character->kind == CONTEXTUAL;
    }
}

/* Eight bytes as a number, the first of them lowest. Compilers make this one load. */
static inline uint64_t load_eight(const uint8_t *b) {
    return (uint64_t)b[0] | (uint64_t)b[1] << 8 | (uint64_t)b[2] << 16 | (uint64_t)b[3] << 24 |
           (uint64_t)b[4] << 32 | (uint64_t)b[5] << 40 | (uint64_t)b[6] << 48 | (uint64_t)b[7] << 56;
}

/* How many of eight bytes come before the first space. It has no branch, because a processor cannot
 * foresee the length of a word. */
static inline size_t bytes_before_space(uint64_t eight) {
    const uint64_t ONES = 0x0101010101010101u; /* 1 in each byte */
    uint64_t zero_at_spaces = eight ^ ONES * ' ';
    uint64_t flags = (zero_at_spaces - ONES) & ~zero_at_spaces & ONES * 0x80; /* the lowest is true */
    uint64_t below_first_flag = ~flags & (flags - 1);
    return ((below_first_flag >> 7 & ONES) * ONES) >> 56; /* the sum of one bit from each byte */
}

/* The size of the piece that starts at `start`, or KEY_BYTES if it has that many or more. */
static inline size_t short_piece_size(const uint8_t *start) {
    size_t first = bytes_before_space(load_eight(start));
    size_t second = bytes_before_space(load_eight(start + 8));
    return first + (second & -(first / 8)); /* the second half counts if the first has no space */
}

/* Encode a piece of under KEY_BYTES through the cache. KEY_BYTES can be read from its start. */
static inline bool encode_short_piece(Encoder *encoder, Bytes piece, Buffer *ids) {
    static const uint8_t masks[2 * KEY_BYTES] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                 255, 255, 255, 255, 255, 255, 255, 255};
    const uint8_t *mask = masks + KEY_BYTES - piece.size; /* keeps the first `size` bytes */
    uint64_t low = load_eight(piece.data) & load_eight(mask);
    uint64_t high = (load_eight(piece.data + 8) & load_eight(mask + 8)) | (uint64_t)piece.size << 56;
    uint64_t hash = low * 0x9E3779B97F4A7C15u + high * 0xC2B2AE3D27D4EB4Fu;
    CachedPiece *cached = &encoder->pieces[hash >> (64 - PIECE_CACHE_BITS)];

    if (cached->key[0] == low && cached->key[1] == high) {
        if (!reserve(ids, sizeof cached->ids)) return false;
        memcpy(ids->data + ids->size, cached->ids, sizeof cached->ids);
        ids->size += cached->id_count * sizeof(int32_t);
        return true;
    }
    size_t start = ids->size;
    if (!encode_piece(encoder, piece, ids)) return false;
    size_t size = ids->size - start;
    if (size <= sizeof cached->ids) {
        *cached = (CachedPiece){.key = {low, high}, .id_count = (int32_t)(size / sizeof(int32_t))};
        memcpy(cached->ids, ids->data + start, size);
    }
    return true;
}

/* --- Texts --- */

/* Bytes can be read up to `readable_end`, which may be past the end of the text. */
static bool encode_text(Encoder *encoder, Bytes text, const uint8_t *readable_end, Buffer *ids) {
    while (text.size) {
        size_t size = KEY_BYTES;
        if (readable_end - text.data >= KEY_BYTES) {
            size = short_piece_size(text.data);
            if (size > text.size) size = text.size;
        }
        if (size < KEY_BYTES) {
            if (!encode_short_piece(encoder, (Bytes){text.data, size}, ids)) return false;
            if (size == text.size) break;
            skip(&text, size + 1);
        } else if (!encode_piece(encoder, take_until(&text, ' '), ids)) {
            return false;
        }
    }
    return true;
}

bool encode_texts(Encoder *encoder, Bytes texts, uint8_t terminator, Buffer *ids, Buffer *bounds) {
    const uint8_t *end = texts.data + texts.size;
    int64_t bound = 0;
    bool ok = reserve(ids, texts.size / 2) && append(bounds, &bound, sizeof bound);
    while (ok && texts.size) {
        ok = encode_text(encoder, take_until(&texts, terminator), end, ids);
        bound = (int64_t)(ids->size / sizeof(int32_t));
        ok = ok && append(bounds, &bound, sizeof bound);
    }
    return ok;
}

void encoder_free(Encoder *encoder) {
    for (size_t page = 0; page < CODE_POINTS / PAGE_CHARACTERS; page++)
        free(encoder->character_pages[page]);
    table_clear(&encoder->segments);
    free(encoder->segment_ids.data);
    free(encoder->segment_ends.data);
    free(encoder->scratch.data);
}
