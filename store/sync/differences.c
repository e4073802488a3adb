/* In the spool a difference is its relation's index, its counted key, and then each of its texts: a
 * byte that is 0 for NULL, and the counted bytes. */
#include "sync/differences.h"

#include <stdlib.h>

#include "row/rows.h"
#include "sync/spool.h"

static const char *const LAST_NAMES[] = {"_change", "_column", "_old", "_new"};

struct differences {
    dw_rows rows;
    const struct schema *schema;
    struct spool spool;
    struct spool_reader reader;
    struct buf entry;
    struct buf names; /* of const char * */
    struct key_room key_room;
    struct room rooms[DW_KEY_COLUMNS_MAX];
};

static void add_name(struct differences *self, const char *name)
{
    buf_add(&self->names, (const void *)&name, sizeof name);
}

struct differences *differences_new(const struct schema *schema, const char *folder, dw_error *err)
{
    struct differences *self = alloc(err, 1, sizeof *self);
    if (!self)
        return NULL;
    self->schema = schema_retain(schema);
    self->spool = spool_new(folder, err);
    self->entry.err = self->names.err = err;
    add_name(self, "_table");
    return self;
}

void differences_free(struct differences *self)
{
    if (!self)
        return;
    spool_reader_free(&self->reader);
    spool_free(&self->spool);
    buf_free(&self->entry);
    buf_free(&self->names);
    schema_release(self->schema);
    free(self->rows.values);
    free(self);
}

/* The place of a key's column among the names, which is their count if it is not there. */
static size_t place_of(const struct differences *self, const char *name)
{
    size_t place = 1;
    while (place < BUF_COUNT(&self->names, const char *) &&
           strcmp(BUF_ITEMS(&self->names, const char *)[place], name) != 0)
        place++;
    return place;
}

static void put_text(struct buf *out, const char *text)
{
    buf_byte(out, text != NULL);
    buf_counted(out, bytes_text(text ? text : ""));
}

static void put_cell(struct buf *out, const struct column *column, const struct cell *cell)
{
    dw_value value = {0};
    struct room rooms[2];
    if (column)
        value_of_cell(&column->type, cell, &value, &rooms[0]);
    buf_byte(out, value.type != DW_NULL);
    buf_counted(out, value_text(&value, &rooms[1]));
}

void differences_add(struct differences *self, const struct difference *difference)
{
    const struct relation *relation = &self->schema->relations[difference->relation];
    for (size_t k = 0; k < relation->key_count; k++) {
        if (place_of(self, relation->key[k]->name) == BUF_COUNT(&self->names, const char *))
            add_name(self, relation->key[k]->name);
    }
    struct buf *entry = &self->entry;
    entry->size = 0;
    buf_varint(entry, difference->relation);
    buf_counted(entry, difference->key);
    put_text(entry, difference->table);
    put_text(entry, difference->change);
    put_text(entry, difference->column ? difference->column->name : NULL);
    put_cell(entry, difference->column, difference->old);
    put_cell(entry, difference->column, difference->new);
    spool_add(&self->spool, buf_view(entry));
}

/* ---- As rows ---- */

static dw_value take_text(struct unpack *in)
{
    bool is_text = take_fixed(in, 1);
    struct bytes text = take_counted(in);
    return is_text ? (dw_value){DW_TEXT, .text = (const char *)text.data, .size = text.size}
                   : (dw_value){0};
}

static bool next_row(dw_rows *rows)
{
    struct differences *self = (struct differences *)rows;
    struct bytes entry;
    if (!spool_next(&self->reader, &entry))
        return false;
    struct unpack in = unpack_of(entry);
    const struct relation *relation = &self->schema->relations[take_varint(&in)];
    struct unpack key = unpack_of(take_counted(&in));
    memset(rows->values, 0, rows->width * sizeof *rows->values);
    self->key_room.used = 0;
    for (size_t k = 0; k < relation->key_count; k++) {
        const struct column *column = relation->key[k];
        struct cell cell;
        if (key_take(&key, &column->type, &cell, &self->key_room))
            value_of_cell(&column->type, &cell, &rows->values[place_of(self, column->name)],
                          &self->rooms[k]);
    }
    rows->values[0] = take_text(&in);
    for (size_t i = rows->width - COUNT_OF(LAST_NAMES); i < rows->width; i++)
        rows->values[i] = take_text(&in);
    return true;
}

static void close_rows(dw_rows *rows)
{
    differences_free((struct differences *)rows);
}

dw_rows *differences_rows(struct differences **differences)
{
    struct differences *self = *differences;
    if (!self->spool.count)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(LAST_NAMES); i++)
        add_name(self, LAST_NAMES[i]);
    size_t width = BUF_COUNT(&self->names, const char *);
    self->rows = (dw_rows){.width = width,
                           .names = BUF_ITEMS(&self->names, const char *),
                           .values = alloc(self->names.err, width, sizeof(dw_value)),
                           .next = next_row,
                           .close = close_rows};
    if (failed(self->names.err))
        return NULL;
    self->reader = spool_read(&self->spool);
    self->reader.window.err = &self->rows.err;
    *differences = NULL;
    return &self->rows;
}
