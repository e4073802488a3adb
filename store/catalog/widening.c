#include "catalog/widening.h"

#include <assert.h>
#include <stdlib.h>

#include "row/widen.h"

struct widened {
    size_t slot;
    const struct type *old, *new; /* `new` is NULL if the column has been dropped since */
    struct room rooms[2];
};

static const struct type *type_in_slot(const struct relation *relation, size_t slot)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].slot == slot)
            return &relation->columns[i].type;
    }
    return NULL;
}

bool widening_init(struct widening *self, const struct relation *old, const struct relation *new,
                   dw_error *err)
{
    *self = (struct widening){
        .old = &old->layout, .new = &new->layout, .columns.err = err, .row.err = err};
    assert(old->layout.slots <= new->layout.slots);
    for (size_t slot = 0; slot < old->layout.slots; slot++) {
        struct widened column = {slot, type_in_slot(old, slot), .new = type_in_slot(new, slot)};
        if (column.old && column.new ? type_converts(column.old, column.new)
                                     : old->layout.shapes[slot] != new->layout.shapes[slot])
            buf_add(&self->columns, &column, sizeof column);
    }
    if (self->columns.size)
        self->cells = alloc(err, new->layout.slots, sizeof *self->cells);
    return self->cells != NULL;
}

void widening_free(struct widening *self)
{
    buf_free(&self->columns);
    buf_free(&self->row);
    free(self->cells);
}

bool widening_row(struct widening *self, struct bytes *row)
{
    if (!row_decode(self->old, *row, self->cells))
        return false;
    struct widened *columns = BUF_ITEMS(&self->columns, struct widened);
    for (size_t i = 0; i < BUF_COUNT(&self->columns, struct widened); i++) {
        struct cell *cell = &self->cells[columns[i].slot];
        if (!columns[i].new)
            *cell = (struct cell){.state = CELL_ABSENT};
        else if (cell->state == CELL_VALUE &&
                 !cell_widen(columns[i].old, columns[i].new, cell, columns[i].rooms))
            return false;
    }
    self->row.size = 0;
    row_encode(self->new, self->cells, &self->row);
    *row = buf_view(&self->row);
    return !failed(self->row.err);
}
