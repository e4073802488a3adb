#include "table/askers.h"

#include "base/hash.h"
#include "table/lookup_index.h"

/* What a lookup finds from a day on, until the next sight's. */
struct sight {
    dw_day from;
    uint64_t values; /* their hash; 0 if there is no row */
};

void askers_open(struct askers *self, struct table *zipper)
{
    struct buf empty = {.err = zipper->txn->err};
    *self = (struct askers){.zipper = zipper};
    self->slots = self->before = self->after = self->days = self->versions = self->cells = empty;
    SCHEMA_EACH (snapshot, zipper->txn->schema) {
        self->any |= relation_looks_up(snapshot, zipper->relation);
        for (size_t i = 0; i < snapshot->column_count; i++) {
            const struct column *column = &snapshot->columns[i];
            if (column->lookup && column->lookup->table == zipper->relation)
                buf_add(&self->slots, &(size_t){column->origin->slot}, sizeof(size_t));
        }
    }
}

void askers_close(struct askers *self)
{
    struct buf *all[] = {&self->slots, &self->before,   &self->after,
                         &self->days,  &self->versions, &self->cells};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        buf_free(all[i]);
}

static uint64_t values_on(struct askers *self, struct bytes key, dw_day day)
{
    const struct layout *layout = &self->zipper->relation->layout;
    struct cell *cells = (struct cell *)buf_room(&self->cells, layout->slots * sizeof *cells);
    struct version row;
    if (!cells || !table_as_stood(self->zipper, key, day, &row))
        return 0;
    if (!row_decode(layout, row.row, cells))
        return kv_damaged(self->zipper->present, "a row does not fit the table's columns");
    uint64_t hash = 0;
    for (size_t i = 0; i < BUF_COUNT(&self->slots, size_t); i++) {
        const struct cell *cell = &cells[BUF_ITEMS(&self->slots, size_t)[i]];
        hash = cell->state == CELL_VALUE ? hash_bytes(cell_bytes(cell), hash) : hash + 1;
    }
    return hash | 1;
}

/* The list ends with a sight from DW_DAY_OPEN, which only closes the one before. */
static void find_sights(struct askers *self, struct bytes key, dw_day from, struct buf *sights)
{
    sights->size = 0;
    table_change_days(self->zipper, key, from, &self->versions, &self->days);
    for (size_t i = 0; i < BUF_COUNT(&self->days, dw_day); i++) {
        dw_day day = BUF_ITEMS(&self->days, dw_day)[i];
        buf_add(sights, &(struct sight){day, values_on(self, key, day)}, sizeof(struct sight));
    }
    buf_add(sights, &(struct sight){.from = DW_DAY_OPEN}, sizeof(struct sight));
}

void askers_before(struct askers *self, struct bytes key, dw_day from)
{
    if (self->any)
        find_sights(self, key, from, &self->before);
}

void askers_after(struct askers *self, struct bytes key, dw_day from)
{
    const struct txn *txn = self->zipper->txn;
    const struct relation *zipper = self->zipper->relation;
    if (!self->any)
        return;
    find_sights(self, key, from, &self->after);
    const struct sight *old = BUF_ITEMS(&self->before, struct sight);
    const struct sight *now = BUF_ITEMS(&self->after, struct sight);
    while (from < DW_DAY_OPEN && !failed(txn->err)) {
        dw_day next = old[1].from < now[1].from ? old[1].from : now[1].from;
        SCHEMA_EACH (snapshot, txn->schema) {
            if (old->values != now->values && relation_looks_up(snapshot, zipper))
                lookup_index_make_stale(txn, snapshot, zipper, key, from, next - 1, &self->seeks);
        }
        from = next;
        old += old[1].from == next;
        now += now[1].from == next;
    }
}
