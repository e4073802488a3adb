/* What each format changes in a store of the one before. A released step is never edited.
 * docs/storage.md describes them. */
#include <assert.h>

#include "catalog/catalog.h"
#include "catalog/migrate.h"
#include "catalog/state.h"

/* Format 2 only adds to the records of format 1, so no row or event is rewritten. */
static bool to_format_2(struct txn *txn, struct bytes from, struct buf *next)
{
    (void)from;
    (void)next;
    catalog_make_parts(txn->kv);
    dw_instant now = store_now(txn->store);
    SCHEMA_EACH (relation, txn->schema) {
        dw_instant newest = state_get(txn, relation).last_event; /* a dump's may lie ahead */
        if (relation->made_in_format_1)
            catalog_put_origin(txn->kv, relation, newest < now ? newest : now);
    }
    return true;
}

static const struct migration_step steps[] = {
    {"the catalog was extended, and no row was rewritten", to_format_2},
};

static_assert(COUNT_OF(steps) + 1 == DW_FORMAT_VERSION, "a step leads to each format after 1");

const struct migrations release_migrations = {steps, DW_FORMAT_VERSION};
