#include "encoder.h"

/* When the remembered segments pass either limit, they are forgotten. */
#define MAX_SEGMENTS (1 << 18)
#define MAX_SEGMENT_BYTES (12 << 20)

#define PIECES_AT_ONCE 64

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
            if (!reserve(word, MAX_CHARACTER_BYTES)) return false;
            memcpy(word->data + word->size, character->bytes, MAX_CHARACTER_BYTES);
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
    if (encoder->segments.count >= MAX_SEGMENTS || bytes_used > MAX_SEGMENT_BYTES)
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

static inline bool encode_through_cache(Encoder *encoder, const Piece *piece, Buffer *ids) {
    CachedPiece *cached = piece->place;
    if (!cached) return encode_piece(encoder, piece->bytes, ids);
    if (cached->key.low == piece->key.low && cached->key.high == piece->key.high) {
        if (!reserve(ids, sizeof cached->ids)) return false;
        memcpy(ids->data + ids->size, cached->ids, sizeof cached->ids);
        ids->size += cached->id_count * sizeof(int32_t);
        return true;
    }
    size_t start = ids->size;
    if (!encode_piece(encoder, piece->bytes, ids)) return false;
    size_t size = ids->size - start;
    if (size <= sizeof cached->ids) {
        cached->key = piece->key;
        cached->id_count = (int32_t)(size / sizeof(int32_t));
        memcpy(cached->ids, ids->data + start, size);
    }
    return true;
}

/* --- Texts --- */

/* Bytes can be read up to `readable_end`, which may be past the end of the text. */
static bool encode_text(Encoder *encoder, Bytes text, const uint8_t *readable_end, Buffer *ids) {
    /* Many pieces are found before any is looked up, so their places arrive from memory together. */
    Piece pieces[PIECES_AT_ONCE];
    while (text.size) {
        int count = 0;
        while (text.size && count < PIECES_AT_ONCE)
            pieces[count++] = take_piece(&encoder->cache, &text, readable_end);
        for (int i = 0; i < count; i++)
            if (!encode_through_cache(encoder, &pieces[i], ids)) return false;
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
