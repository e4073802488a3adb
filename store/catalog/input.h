/* What is kept for each input that is resumed after a restart. */
#ifndef CATALOG_INPUT_H
#define CATALOG_INPUT_H

#include "catalog/store.h"

enum input_fact {
    INPUT_POSITION = 'p',    /* text that its reader chose */
    INPUT_TRANSACTION = 'x', /* the upstream transaction that is open there */
    INPUT_RECENT = 'r',      /* its snapshot, and its last second's changes */
    INPUT_TROUBLE = 't',     /* text: why it has stopped */
    INPUT_NOTE = 'n',        /* of an upstream: see upstream.h */
    INPUT_TIMES = 'c'        /* likewise */
};

/* Empty if there is none; putting an empty value removes the fact. */
struct bytes input_fact_get(const struct txn *txn, const char *input, enum input_fact fact);
void input_fact_put(const struct txn *txn, const char *input, enum input_fact fact,
                    struct bytes value);

#endif
