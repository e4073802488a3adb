/* All that is learnt from a statement's text instead of from SQLite, and why SQLite cannot tell it.
 * SQLite alone decides what the statement means and which tables it reads.
 *
 * 1. Literals. SQLite rounds a long number as it reads it, and keeps no spelling; exact.h must know
 *    if it has become the double of another decimal.
 * 2. COLLATE. SQLite turns an OR of equalities into an IN, and then reports its collation as
 *    BINARY. If the word appears anywhere, no table takes an IN.
 * 3. `(a, b) IN`. Its columns are reported as plain equalities, yet compared under the wrong
 *    affinity. If it appears anywhere, no table takes a text column's equality with a variable.
 * 4. Types. SQLite tells the declared type of a bare column only. So a copy of the statement, with
 *    `sum(x)` or `coalesce(x, 0)` cut down to `x`, is prepared and never run. Of a UNION it tells
 *    one side's type, so the word makes every type a guess.
 * 5. 'localtime' and 'utc'. SQLite tells no one that they use the machine's time zone, which a SQL
 *    table must not. So that may not have the first, nor the second after a comma.
 * 6. RIGHT and FULL JOIN, for which SQLite makes no index: see right_join.h.
 * 7. Places. Some of SQLite's messages come without one.
 *
 * Seeing 2 or 3 where they are not costs only speed. 4 decides how a value looks, never what it is.
 */
#ifndef QUERY_SQL_TEXT_H
#define QUERY_SQL_TEXT_H

#include "base/buf.h"

struct survey {
    struct buf literals; /* each number and string, counted */
    bool collates, row_in, unites, local_time, joins_right;
};

/* Adds to the survey what the text has. */
void text_survey(const char *sql, struct survey *survey);

/* Appends the cut-down statement to `out`, and returns whether any call was cut. Sets `*mixed` if
 * one of them can also give a value of another type, as `coalesce(x, 'none')` does. */
bool text_cut_down(const char *sql, struct buf *out, bool *mixed);

/* Offsets in a text, blanks, comments and semicolons aside. All are 0 if it has nothing else. */
struct places {
    size_t start, end;
    size_t name; /* where the name first stands; else `start` */
};

/* `name` may be NULL. */
struct places text_places(const char *sql, const char *name, dw_error *err);

#endif
