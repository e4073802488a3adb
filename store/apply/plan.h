/* What the files of `apply` share. apply.c has the rules. */
#ifndef APPLY_PLAN_H
#define APPLY_PLAN_H

#include "catalog/ledger.h"
#include "catalog/state.h"

#define FROM_NOW_ON "holds from now on"

struct plan {
    struct txn txn;
    dw_apply_options options;
    struct list *report;
    struct run run;
    size_t changes;
};

/* A source or a table that both definitions have. */
struct pair {
    struct plan *plan;
    const struct relation *old;
    struct relation *new;
    struct state state;
};

/* What a change is about, such as "sources.s.columns.v". It lives to the end of the block. */
#define PLACE(relation, option, column) place_of(relation, option, column, &(struct place_text){""})

struct place_text {
    char text[512];
};

/* ---- plan.c ---- */

const char *place_of(const struct relation *relation, const char *option,
                     const struct column *column, struct place_text *place);

/* Adds a row to the report. */
void plan_tell(struct plan *plan, const char *place, const char *change, const char *effect, ...)
    PRINTF(4);
void plan_refuse(const struct plan *plan, const char *place, const char *reason);

/* Refuses unless drops are allowed. */
bool plan_may_drop(const struct plan *plan, const char *place);

/* The table's unsealed days are to be folded again. change_rule refuses if it has sealed ones. */
void pair_restate(struct pair *pair, const char *place, const char *change);
void pair_change_rule(struct pair *pair, const char *place, const char *change);

/* Either may be NULL. */
bool same_text(const char *a, const char *b);

/* ---- columns.c ---- */

/* Leaves `was` set in just those of the new columns that this apply renames. It must have been
 * called for the relations that this one takes columns from, and comes before the calls below. */
void columns_find_renames(struct pair *pair);

/* What an old column has become in the new relation; NULL if it is dropped. */
const struct column *column_successor(const struct pair *pair, const struct column *old);

/* Whether the new list names what the old one did. */
bool same_columns(const struct pair *pair, const struct column *const *old,
                  const struct column *const *new, size_t count);

void columns_compare(struct pair *pair);

/* ---- statements.c ---- */

/* For a pair of which each is a view or a SQL table. The renames of all that it reads are found. */
void statements_compare(struct pair *pair);

/* ---- rewrite.c ---- */

/* How many partitions rewrite_rows would go through. */
uint64_t rewrite_reach(const struct txn *txn, const struct relation *old,
                       const struct relation *new);

/* Converts every stored row of a relation whose columns are widened. Both have their slots. */
void rewrite_rows(const struct txn *txn, const struct relation *old, const struct relation *new);

#endif
