/* The repair of typos. `text/repair.py` is the definition, and tests hold this equal to it. */
#ifndef SENTCNN_REPAIR_H
#define SENTCNN_REPAIR_H

#include "string_table.h"

/* What `letter_kinds` says of each code point under LETTER_LIMIT. No higher one is a letter. */
enum { NO_LETTER, PLAIN_LETTER, ACCENTED_LETTER };
#define LETTER_LIMIT 0x2000

typedef enum { STEMS, EDITS, LONG_EDITS } Rule; /* as RULES in `text/repair.py` */

typedef struct {
    uint32_t hash;
    int32_t number_plus_one; /* 0 in a free slot */
} FormSlot;

/* The training words, under the hash of each of their shortened forms. All zeros is "no repair". */
typedef struct {
    const StringTable *words; /* the training words come first in it */
    int32_t *counts;          /* [training words] */
    FormSlot *slots;
    size_t slot_count;
    Rule rule;
    StringTable stems;    /* empty if there are extra words */
    Buffer word_of_stem;  /* int32_t [stems]: the number of the best word that begins with each */
    uint8_t letter_kinds[LETTER_LIMIT];
} Repairer;

/* Index the first words of `words`, one for each int32 in `counts`. */
bool repairer_build(Repairer *repairer, const StringTable *words, Bytes counts, Bytes letter_kinds,
                    Rule rule);
void repairer_free(Repairer *repairer);

/* The number of the word that an unknown token was meant to be, or NOT_FOUND. */
int32_t repair(const Repairer *repairer, Bytes token);
/* Whether the text between two spaces is a code, an address or the like, with no typos. */
bool is_identifier(Bytes piece);

#endif
