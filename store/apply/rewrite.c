/* Converts a relation's stored rows after a widening. A value has one encoding, on which loads rely
 * to compare rows without knowing types, so none may stay in the old one.
 *
 * 1. Wherever a row is stored, it ends its entry's value. What comes before it is kept as it is.
 * 2. Keys do not change, so neither do indexes, nor the identities of events. */
#include "apply/plan.h"

#include <stdio.h>

#include "base/day.h"
#include "catalog/widening.h"
#include "event/record.h"
#include "table/table.h"

enum { PROGRESS_ROWS = 1 << 14 };

struct rewrite {
    const struct txn *txn;
    struct widening widening;
    struct buf key, head;
    char task[DW_NAME_BYTES_MAX + 32];
    uint64_t done, total;
};

/* Each finds the row in an entry. It is empty for a delete, and after a failure. */
typedef struct bytes row_finder(struct kv_part *part, const struct kv_entry *entry);

static struct bytes row_of_event(struct kv_part *part, const struct kv_entry *entry)
{
    struct record event;
    return record_decode(part, entry, &event) ? event.row : (struct bytes){0};
}

static struct bytes row_of_table(struct kv_part *part, const struct kv_entry *entry)
{
    struct version version;
    return version_decode(part, DW_DAY_NONE, entry->value, &version) ? version.row
                                                                     : (struct bytes){0};
}

static struct bytes row_of_image(struct kv_part *part, const struct kv_entry *entry)
{
    struct version version;
    return image_decode(part, entry->value, &version) ? version.row : (struct bytes){0};
}

static void rewrite_part(struct rewrite *self, struct kv_part *part, row_finder *find_row)
{
    struct kv_cursor *cursor = kv_cursor(part);
    for (struct kv_entry entry; kv_next(cursor, &entry);) {
        if (++self->done % PROGRESS_ROWS == 0 && !store_cancelled(self->txn->store, self->txn->err))
            store_progress(self->txn->store, self->task, "rows", self->done, self->total);
        struct bytes old = find_row(part, &entry), new = old;
        if (old.size && !widening_row(&self->widening, &new))
            kv_damaged(part, "a row does not fit its columns");
        if (bytes_equal(old, new))
            continue;
        self->key.size = self->head.size = 0;
        buf_bytes(&self->key, entry.key);
        buf_add(&self->head, entry.value.data, entry.value.size - old.size);
        kv_put_pair(part, buf_view(&self->key), buf_view(&self->head), new);
        kv_seek(cursor, buf_view(&self->key), &entry);
    }
    kv_cursor_close(cursor);
}

static void rewrite_parts(struct rewrite *self, const struct relation *relation)
{
    struct kv_txn *kv = self->txn->kv;
    struct table table = {0};
    if (relation_is_loaded(relation))
        table_open(&table, self->txn, relation);
    snprintf(self->task, sizeof self->task, "widen %s", relation->name);
    self->total = kv_total(kv, relation->name).rows + (table.recent ? kv_count(table.recent) : 0) +
                  (table.before ? kv_count(table.before) : 0);
    for (dw_day dt = DW_DAY_NONE;
         dt < DW_DAY_OPEN && (dt = kv_first_day(kv, relation->name, dt + 1));)
        rewrite_part(self, kv_partition(kv, relation->name, dt),
                     relation->kind == KIND_SOURCE ? row_of_event : row_of_table);
    if (table.recent)
        rewrite_part(self, table.recent, row_of_table);
    if (table.before)
        rewrite_part(self, table.before, row_of_image);
}

uint64_t rewrite_reach(const struct txn *txn, const struct relation *old,
                       const struct relation *new)
{
    struct widening widening;
    bool converts = widening_init(&widening, old, new, txn->err);
    widening_free(&widening);
    return converts ? kv_total(txn->kv, old->name).partitions : 0;
}

void rewrite_rows(const struct txn *txn, const struct relation *old, const struct relation *new)
{
    struct rewrite self = {.txn = txn, .key.err = txn->err, .head.err = txn->err};
    if (widening_init(&self.widening, old, new, txn->err))
        rewrite_parts(&self, old);
    widening_free(&self.widening);
    buf_free(&self.key);
    buf_free(&self.head);
}
