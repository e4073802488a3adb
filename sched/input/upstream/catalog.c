#include "input/upstream/catalog.h"

#include "log.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct kept_text {
    struct kept_text *next;
    char text[];
};

bool table_keep(struct table *table, const char *text, const char **kept, dw_error *err)
{
    *kept = NULL;
    if (!text)
        return true;
    size_t size = strlen(text) + 1;
    struct kept_text *copy = malloc(sizeof *copy + size);
    if (!copy)
        return fail_memory(err);
    copy->next = table->kept;
    table->kept = copy;
    *kept = memcpy(copy->text, text, size);
    return true;
}

static bool keep_name(struct table *table, const struct table_name *name, struct table_name *kept,
                      dw_error *err)
{
    return table_keep(table, name->database, &kept->database, err) &&
           table_keep(table, name->schema, &kept->schema, err) &&
           table_keep(table, name->table, &kept->table, err);
}

struct table *table_new(const struct table_name *name, dw_error *err)
{
    static atomic_uint_fast64_t serials;
    struct table *table = calloc(1, sizeof *table);
    if (!table) {
        fail_memory(err);
        return NULL;
    }
    table->serial = ++serials;
    if (keep_name(table, name, &table->name, err))
        return table;
    table_free(table);
    return NULL;
}

bool table_add_column(struct table *table, const struct table_column *column, dw_error *err)
{
    struct table_column *columns =
        reallocarray(table->columns, table->column_count + 1, sizeof *columns);
    if (!columns)
        return fail_memory(err);
    table->columns = columns;
    struct table_column *added = &columns[table->column_count++];
    *added = (struct table_column){.key_place = column->key_place, .utc = column->utc};
    return table_keep(table, column->name, &added->name, err) &&
           table_keep(table, column->sql_type, &added->sql_type, err) &&
           table_keep(table, column->type, &added->type, err) &&
           table_keep(table, column->detail, &added->detail, err);
}

bool table_add_cascade(struct table *table, const struct cascade *cascade, dw_error *err)
{
    struct cascade *cascades =
        reallocarray(table->cascades, table->cascade_count + 1, sizeof *cascades);
    if (!cascades)
        return fail_memory(err);
    table->cascades = cascades;
    struct cascade *added = &cascades[table->cascade_count++];
    *added = (struct cascade){.on_delete = cascade->on_delete, .on_update = cascade->on_update};
    return keep_name(table, &cascade->parent, &added->parent, err) &&
           table_keep(table, cascade->column, &added->column, err);
}

void table_free(struct table *table)
{
    if (!table)
        return;
    while (table->kept) {
        struct kept_text *next = table->kept->next;
        free(table->kept);
        table->kept = next;
    }
    free(table->columns);
    free(table->cascades);
    free(table);
}

bool catalog_add(struct catalog *catalog, struct table *table, dw_error *err)
{
    struct table **tables =
        reallocarray(catalog->tables, catalog->count + 1, sizeof(struct table *));
    if (!tables) {
        table_free(table);
        return fail_memory(err);
    }
    catalog->tables = tables;
    tables[catalog->count++] = table;
    return true;
}

struct table *catalog_find(const struct catalog *catalog, const struct table_name *name)
{
    for (size_t i = 0; i < catalog->count; i++) {
        if (table_name_compare(&catalog->tables[i]->name, name) == 0)
            return catalog->tables[i];
    }
    return NULL;
}

void catalog_clear(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        table_free(catalog->tables[i]);
    free(catalog->tables);
    *catalog = (struct catalog){0};
}

int table_name_compare(const struct table_name *a, const struct table_name *b)
{
    int order = strcmp(a->table, b->table);
    if (order == 0)
        order = strcmp(a->schema ? a->schema : "", b->schema ? b->schema : "");
    return order ? order : strcmp(a->database, b->database);
}

bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const struct table_column *column_named(const struct table *table, const char *name)
{
    for (size_t i = 0; table && i < table->column_count; i++) {
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    }
    return NULL;
}

bool table_has_key(const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].key_place)
            return true;
    }
    return false;
}

bool table_has_same_names(const struct table *a, const struct table *b)
{
    bool same = a->column_count == b->column_count;
    for (size_t i = 0; same && i < a->column_count; i++)
        same = strcmp(a->columns[i].name, b->columns[i].name) == 0 &&
               a->columns[i].utc == b->columns[i].utc;
    return same;
}

bool table_is_same(const struct table *a, const struct table *b)
{
    bool same = a->column_count == b->column_count && same_text(a->stamp, b->stamp) &&
                same_text(a->detail, b->detail);
    for (size_t i = 0; same && i < a->column_count; i++) {
        const struct table_column *x = &a->columns[i], *y = &b->columns[i];
        same = same_text(x->name, y->name) && same_text(x->sql_type, y->sql_type) &&
               same_text(x->detail, y->detail) && x->key_place == y->key_place;
    }
    return same;
}

bool table_has_same_cascades(const struct table *a, const struct table *b)
{
    bool same = a->cascade_count == b->cascade_count;
    for (size_t i = 0; same && i < a->cascade_count; i++) {
        const struct cascade *x = &a->cascades[i], *y = &b->cascades[i];
        same = table_name_compare(&x->parent, &y->parent) == 0 && same_text(x->column, y->column) &&
               x->on_delete == y->on_delete && x->on_update == y->on_update;
    }
    return same;
}
