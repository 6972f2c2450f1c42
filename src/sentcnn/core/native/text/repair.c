#include "repair.h"

#define MIN_TYPO_LETTERS 3
#define MIN_WORD_LETTERS 4
#define MAX_LETTERS 32
#define MIN_STEM_LETTERS 5
#define MIN_LONG_LETTERS 6

typedef struct {
    uint16_t letters[MAX_LETTERS];
    int length;
} Word;

/* Read a token into `word`. False unless it is `min_letters` to MAX_LETTERS letters. */
static bool read_word(const Repairer *repairer, Bytes token, int min_letters, Word *word) {
    word->length = 0;
    while (token.size) {
        uint32_t code_point = take_code_point(&token);
        bool is_letter = code_point < LETTER_LIMIT && repairer->letter_kinds[code_point];
        if (!is_letter || word->length == MAX_LETTERS) return false;
        word->letters[word->length++] = (uint16_t)code_point;
    }
    return word->length >= min_letters;
}

/* hashes[i] is of the word without letter i, and hashes[length] of the whole word.
 * A form's sum is that of letter[j] * BASE^j, so each sum follows from the last in one step. */
static void hash_shortened_forms(const Word *word, uint32_t hashes[MAX_LETTERS + 1]) {
    const uint64_t BASE = 0x9E3779B97F4A7C15u;
    uint64_t sum = 0, power = 1;
    for (int j = word->length - 1; j >= 1; j--) sum = sum * BASE + word->letters[j];
    for (int i = 0; i <= word->length; i++) {
        hashes[i] = (uint32_t)(sum * BASE >> 32);
        if (i == word->length) break;
        uint64_t replaced = i + 1 < word->length ? word->letters[i + 1] : 0;
        sum += (word->letters[i] - replaced) * power; /* letter i comes back, in place i */
        power *= BASE;
    }
}

/* Whether the letters of `a` from `a_start` on are those of `b` from `b_start` on. */
static bool same_ending(const Word *a, int a_start, const Word *b, int b_start) {
    int length = a->length - a_start;
    return length >= 0 && length == b->length - b_start &&
           !memcmp(a->letters + a_start, b->letters + b_start, length * sizeof *a->letters);
}

static bool is_one_edit(const Repairer *repairer, const Word *typed, const Word *word) {
    int i = 0; /* the first place where they differ */
    while (i < typed->length && i < word->length && typed->letters[i] == word->letters[i]) i++;
    bool added = same_ending(typed, i + 1, word, i);
    bool dropped = same_ending(typed, i, word, i + 1);
    bool swapped = same_ending(typed, i + 2, word, i + 2) &&
                   typed->letters[i] == word->letters[i + 1] &&
                   typed->letters[i + 1] == word->letters[i];
    bool replaced = same_ending(typed, i + 1, word, i + 1) &&
                    repairer->letter_kinds[typed->letters[i]] != ACCENTED_LETTER;
    return added || dropped || swapped || replaced;
}

/* Whether `word` looks like the negation of `other`: atypical and typical, unable and enable. */
static bool negates(const Word *word, const Word *other) {
    static const uint16_t NEGATING_LETTERS[] = {'a', 'g', 'i', 'n', 'k', 's', 0x3B1, 0x579, 0x646};
    for (size_t i = 0; i < sizeof NEGATING_LETTERS / sizeof *NEGATING_LETTERS; i++)
        if (word->letters[0] == NEGATING_LETTERS[i]) return same_ending(word, 1, other, 0);
    return word->letters[0] == 'u' && word->letters[1] == 'n' && same_ending(word, 1, other, 1);
}

/* Whether word `number` is to be preferred to `best`: the commoner wins, then the earlier. */
static bool is_better(const Repairer *repairer, int32_t number, int32_t best) {
    if (best == NOT_FOUND) return true;
    if (repairer->counts[number] == repairer->counts[best]) return number < best;
    return repairer->counts[number] > repairer->counts[best];
}

/* The first `length` letters of a token. */
static Bytes stem_of(Bytes token, int length) {
    Bytes rest = token;
    for (int i = 0; i < length; i++) take_code_point(&rest);
    return (Bytes){token.data, token.size - rest.size};
}

/* Whether the first `length` letters of a token, which are `stem`, may be its stem. */
static bool is_stem(const Repairer *repairer, Bytes token, Bytes stem, int length) {
    static const char ENDINGS[][6] = {
        "",   "e",   "y",  "s",    "es", "ies", "d",   "ed",   "ied", "ing",  "er",    "ers",  "est",
        "ly", "ily", "al", "ally", "ic", "ive", "ity", "ness", "ion", "ions", "ation", "ment", "ments"};
    if (repairer->rule == STEMS) return length >= MIN_STEM_LETTERS;
    size_t size = token.size - stem.size;
    if (size >= sizeof *ENDINGS) return false;
    char ending[sizeof *ENDINGS] = {0};
    memcpy(ending, token.data + stem.size, size);
    for (size_t i = 0; i < sizeof ENDINGS / sizeof *ENDINGS; i++)
        if (!memcmp(ending, ENDINGS[i], sizeof ending)) return true;
    return false;
}

/* Offer word `number`, of `letters` letters, as the repair for each of its stems. */
static bool index_stems(Repairer *repairer, int32_t number, int letters) {
    Bytes token = table_string(repairer->words, number);
    for (int length = MIN_WORD_LETTERS; length <= letters; length++) {
        Bytes stem = stem_of(token, length);
        if (!is_stem(repairer, token, stem, length)) continue;
        int32_t known = table_find(&repairer->stems, stem);
        if (known == NOT_FOUND) {
            if (!append(&repairer->word_of_stem, &number, sizeof number)) return false;
            if (!table_add(&repairer->stems, stem)) return false;
            continue;
        }
        int32_t *best = (int32_t *)repairer->word_of_stem.data + known;
        if (is_better(repairer, number, *best)) *best = number;
    }
    return true;
}

static int32_t find_by_stem(const Repairer *repairer, Bytes token, int letters) {
    if (!repairer->stems.count) return NOT_FOUND;
    for (int length = letters; length >= MIN_WORD_LETTERS && 2 * length >= letters; length--) {
        Bytes stem = stem_of(token, length);
        if (!is_stem(repairer, token, stem, length)) continue;
        int32_t found = table_find(&repairer->stems, stem);
        if (found != NOT_FOUND) return ((const int32_t *)repairer->word_of_stem.data)[found];
    }
    return NOT_FOUND;
}

static void add_form(Repairer *repairer, uint32_t hash, int32_t number) {
    size_t mask = repairer->slot_count - 1;
    size_t at = hash & mask;
    while (repairer->slots[at].number_plus_one) at = (at + 1) & mask;
    repairer->slots[at] = (FormSlot){hash, number + 1};
}

bool repairer_build(Repairer *repairer, const StringTable *words, Bytes counts, Bytes letter_kinds,
                    Rule rule) {
    int32_t training_words = (int32_t)(counts.size / sizeof(int32_t));
    Word word;
    memcpy(repairer->letter_kinds, letter_kinds.data, LETTER_LIMIT);
    size_t forms = 0;
    for (int32_t number = 0; number < training_words; number++)
        if (read_word(repairer, table_string(words, number), MIN_WORD_LETTERS, &word))
            forms += word.length + 1;

    repairer->words = words;
    repairer->rule = rule;
    repairer->counts = malloc(counts.size + 1);
    repairer->slot_count = slots_for(forms);
    repairer->slots = new_zeroed_table(repairer->slot_count * sizeof(FormSlot));
    if (!repairer->counts || !repairer->slots) return false;
    memcpy(repairer->counts, counts.data, counts.size);

    for (int32_t number = 0; number < training_words; number++) {
        if (!read_word(repairer, table_string(words, number), MIN_WORD_LETTERS, &word)) continue;
        uint32_t hashes[MAX_LETTERS + 1];
        hash_shortened_forms(&word, hashes);
        for (int i = 0; i <= word.length; i++) add_form(repairer, hashes[i], number);
        bool uses_stems = training_words == words->count;
        if (uses_stems && !index_stems(repairer, number, word.length)) return false;
    }
    return true;
}

void repairer_free(Repairer *repairer) {
    free(repairer->counts);
    free(repairer->slots);
    table_clear(&repairer->stems);
    free(repairer->word_of_stem.data);
}

int32_t repair(const Repairer *repairer, Bytes token) {
    Word typed, word;
    if (!repairer->slots || !read_word(repairer, token, MIN_TYPO_LETTERS, &typed)) return NOT_FOUND;
    uint32_t hashes[MAX_LETTERS + 1];
    hash_shortened_forms(&typed, hashes);
    const FormSlot *slots = repairer->slots;
    size_t mask = repairer->slot_count - 1;
    for (int i = 0; i <= typed.length; i++) prefetch(&slots[hashes[i] & mask]);
    int32_t best = NOT_FOUND;
    for (int i = 0; i <= typed.length; i++) {
        for (size_t at = hashes[i] & mask; slots[at].number_plus_one; at = (at + 1) & mask) {
            int32_t number = slots[at].number_plus_one - 1;
            if (slots[at].hash != hashes[i] || !is_better(repairer, number, best)) continue;
            read_word(repairer, table_string(repairer->words, number), MIN_WORD_LETTERS, &word);
            if (!is_one_edit(repairer, &typed, &word)) continue;
            bool is_short = word.length < MIN_LONG_LETTERS + (typed.letters[0] != word.letters[0]);
            if (repairer->rule == LONG_EDITS && is_short) continue;
            bool may_be_opposites = negates(&typed, &word) || negates(&word, &typed);
            if (repairer->rule == STEMS || !may_be_opposites) best = number;
        }
    }
    return best != NOT_FOUND ? best : find_by_stem(repairer, token, typed.length);
}

bool is_identifier(Bytes piece) {
    for (size_t i = 0; i < piece.size; i++) {
        uint8_t byte = piece.data[i];
        bool is_digit = byte >= '0' && byte <= '9';
        bool is_sign = byte == '/' || byte == '\\' || byte == '_' || byte == '@' || byte == '#' ||
                       byte == '=';
        bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
        bool follows_dot = i > 0 && piece.data[i - 1] == '.';
        if (is_digit || is_sign || (is_letter && follows_dot)) return true;
    }
    return false;
}
