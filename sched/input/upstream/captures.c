/* The tables that the engine has met, and the foreign keys between them that change rows unlogged.
 */
#include "input/upstream/upstream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *name_text(const struct table_name *name, struct name_room *room)
{
    snprintf(room->text, sizeof room->text, "%s.%s%s%s", name->database,
             name->schema ? name->schema : "", name->schema ? "." : "", name->table);
    return room->text;
}

static void capture_free(struct capture *capture)
{
    dw_sync_table_close(capture->handle);
    table_free(capture->table);
    free(capture->children);
    free(capture);
}

static struct capture *capture_insert(struct upstream *self, const struct table_name *name,
                                      size_t index)
{
    struct capture **captures =
        reallocarray(self->captures, self->capture_count + 1, sizeof(struct capture *));
    if (captures)
        self->captures = captures;
    struct capture *capture = captures ? calloc(1, sizeof *capture) : NULL;
    if (!capture) {
        fail_memory(&self->err);
        return NULL;
    }
    capture->table = table_new(name, &self->err);
    if (!capture->table || dw_sync_table_open(self->sync, name->database, name->schema, name->table,
                                              &capture->handle, &self->err) != DW_OK) {
        capture_free(capture);
        return NULL;
    }
    memmove(captures + index + 1, captures + index,
            (self->capture_count++ - index) * sizeof(struct capture *));
    return captures[index] = capture;
}

/* If it is not there, `*low` is where it belongs. */
static struct capture *search(const struct upstream *self, const struct table_name *name,
                              size_t *low)
{
    *low = 0;
    for (size_t high = self->capture_count; *low < high;) {
        size_t middle = (*low + high) / 2;
        int order = table_name_compare(&self->captures[middle]->table->name, name);
        if (order == 0)
            return self->captures[middle];
        if (order < 0)
            *low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

struct capture *capture_find(const struct upstream *self, const struct table_name *name)
{
    return search(self, name, &(size_t){0});
}

struct capture *capture_get(struct upstream *self, const struct table_name *name)
{
    size_t index;
    struct capture *capture = search(self, name, &index);
    return capture ? capture : capture_insert(self, name, index);
}

void capture_adopt(struct capture *capture, struct table *table)
{
    table_free(capture->table);
    capture->table = table;
}

void captures_free(struct upstream *self)
{
    for (size_t i = 0; i < self->capture_count; i++)
        capture_free(self->captures[i]);
    free(self->captures);
    self->captures = NULL;
    self->capture_count = 0;
    self->last_changed = NULL;
}

/* ---- Columns ---- */

const char *column_type(const struct table_column *column, char room[DW_TYPE_TEXT_BYTES])
{
    return column->type || !column->sql_type ? column->type : dw_mysql_type(column->sql_type, room);
}

static unsigned column_flags(const struct table_column *column, const struct table *last_read)
{
    unsigned flags = (column->utc ? DW_COLUMN_UTC : 0u) | (column->key_place ? DW_COLUMN_KEY : 0u);
    if (last_read->column_count == 0)
        return flags;
    const struct table_column *was = column_named(last_read, column->name);
    if (!was)
        flags |= DW_COLUMN_ADDED;
    else if (!same_text(was->sql_type, column->sql_type) || !same_text(was->type, column->type))
        flags |= DW_COLUMN_RETYPED;
    if (column->key_place && !(was && was->key_place))
        flags |= DW_COLUMN_JOINED_KEY;
    return flags;
}

bool capture_describe(struct upstream *self, struct capture *capture, const struct table *table)
{
    dw_sync_columns_clear(capture->handle);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        char room[DW_TYPE_TEXT_BYTES];
        if (dw_sync_column(capture->handle, column->name, column_type(column, room),
                           column_flags(column, capture->table), &self->err) != DW_OK)
            return false;
    }
    capture->described = table->serial;
    return true;
}

/* ---- What the log does not tell ---- */

void capture_doubt(struct upstream *self, struct capture *capture, enum due due)
{
    if (self->purpose == FOR_PREPARED || !dw_sync_captures(capture->handle))
        return;
    if (self->purpose == FOR_HISTORY) {
        dw_sync_log_misses(capture->handle);
    } else if (due > capture->due) {
        capture->due = due;
        capture->unsaved = true;
        self->most_due = due > self->most_due ? due : self->most_due;
    }
}

static void cascade_reaches(struct upstream *self, struct capture *child)
{
    if (child->cascaded != self->cascade_round)
        capture_doubt(self, child, DUE_LATER);
    child->cascaded = self->cascade_round;
}

static bool is_absent(const struct image *image, size_t column)
{
    return image->absent && image->absent[column];
}

static bool may_have_changed(const struct table *table, const char *name,
                             const struct image *before, const struct image *after)
{
    const struct table_column *column = before ? column_named(table, name) : NULL;
    if (!column)
        return true;
    size_t index = (size_t)(column - table->columns);
    return !is_absent(after, index) &&
           (is_absent(before, index) ||
            !dw_sync_same_value(&before->values[index], &after->values[index]));
}

void capture_cascade(struct upstream *self, const struct capture *parent, enum change change,
                     const struct table *table, const struct image *before,
                     const struct image *after)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct child *child = &parent->children[i];
        const struct cascade *cascade = child->cascade;
        if (change == CHANGE_DELETE ? cascade->on_delete
                                    : change == CHANGE_UPDATE && cascade->on_update &&
                                          may_have_changed(table, cascade->column, before, after))
            cascade_reaches(self, child->capture);
    }
}

/* ---- Linking ---- */

static bool link_child(struct upstream *self, struct capture *child, const struct cascade *cascade)
{
    struct capture *parent = capture_get(self, &cascade->parent);
    if (!parent)
        return false;
    struct child *children =
        reallocarray(parent->children, parent->child_count + 1, sizeof *children);
    if (!children)
        return fail_memory(&self->err);
    parent->children = children;
    children[parent->child_count++] = (struct child){child, cascade};
    return true;
}

/* Parents that are new are added on the way, so this goes over a copy of the list. */
static bool link_children(struct upstream *self)
{
    size_t count = self->capture_count;
    struct capture **captures = calloc(count + 1, sizeof(struct capture *));
    if (!captures)
        return fail_memory(&self->err);
    for (size_t i = 0; i < count; i++) {
        captures[i] = self->captures[i];
        captures[i]->child_count = 0;
    }
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        const struct table *table = captures[i]->table;
        for (size_t c = 0; ok && c < table->cascade_count; c++)
            ok = link_child(self, captures[i], &table->cascades[c]);
    }
    free(captures);
    return ok;
}

/* One that still has a note stays until that is removed. */
static void drop_unwanted(struct upstream *self)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->capture_count; i++) {
        struct capture *capture = self->captures[i];
        bool was_read = capture->table->column_count && dw_sync_captures(capture->handle);
        if (was_read || capture->listed || capture->child_count || capture->unsaved ||
            capture->due || capture->warned)
            self->captures[kept++] = capture;
        else
            capture_free(capture);
    }
    self->capture_count = kept;
    self->last_changed = NULL;
}

bool captures_link(struct upstream *self)
{
    self->cascade_round++;
    drop_unwanted(self);
    return link_children(self);
}
