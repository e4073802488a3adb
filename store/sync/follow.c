/* "schema": "follow". Each change is an edit of the definition's JSON and an apply of its own, so
 * the rules of `apply` decide what can be followed, and one refusal holds up no other change. */
#include <cjson/cJSON.h>
#include <stdlib.h>
#include <strings.h>

#include "catalog/document.h"
#include "read/draft/draft.h"
#include "sync/sync.h"

enum { DECIMAL_DIGITS_MAX = 38, INT_DIGITS = 19 };

/* A column of a source, as it is to be. */
struct edit {
    const char *source, *name, *type;
    const char *from; /* of a new column whose name is not the upstream's; else NULL */
};

static bool edit_columns(cJSON *columns, const struct edit *edit)
{
    cJSON *column = cJSON_GetObjectItemCaseSensitive(columns, edit->name);
    if (column)
        return cJSON_SetValuestring(
            cJSON_IsObject(column) ? cJSON_GetObjectItemCaseSensitive(column, "type") : column,
            edit->type);
    if (!edit->from)
        return cJSON_AddStringToObject(columns, edit->name, edit->type);
    column = cJSON_AddObjectToObject(columns, edit->name);
    return cJSON_AddStringToObject(column, "type", edit->type) &&
           cJSON_AddStringToObject(column, "from", edit->from);
}

/* False with `why` failed; only DW_USAGE, a refusal, leaves the sync able to go on. */
static bool apply_edit(dw_sync *sync, const struct edit *edit, dw_error *why)
{
    char *text = NULL;
    dw_definition(sync->ingest->store, &text, why);
    cJSON *json = text ? document_parse(bytes_text(text), why) : NULL;
    cJSON *source = cJSON_GetObjectItemCaseSensitive(
        cJSON_GetObjectItemCaseSensitive(json, "sources"), edit->source);
    char *edited = source && edit_columns(cJSON_GetObjectItemCaseSensitive(source, "columns"), edit)
                       ? cJSON_Print(json)
                       : NULL;
    if (edited)
        dw_apply(sync->ingest->store, edited, strlen(edited), NULL, NULL, why);
    else if (source)
        err_memory(why);
    else
        err_set(why, DW_USAGE, "the source was dropped meanwhile");
    cJSON_free(edited);
    cJSON_Delete(json);
    free(text);
    if (failed(why) && why->code != DW_USAGE)
        err_copy(sync->err, why);
    return !failed(why);
}

static bool has_mask(const struct relation *source)
{
    for (size_t i = 0; i < source->column_count; i++) {
        if (source->columns[i].type.mask)
            return true;
    }
    return false;
}

static void add_column(dw_sync_table *table, const struct relation *source,
                       const struct sync_column *column, bool ahead)
{
    const dw_store *store = table->sync->ingest->store;
    const char *name = column->name.text;
    struct room room;
    struct edit edit = {source->name, name, type_name(&column->type, &room), NULL};
    dw_error why;
    err_clear(&why);
    if (has_mask(source))
        err_set(&why, DW_USAGE, "it may be a masked column under a new name");
    else if (name_looks_personal(name))
        err_set(&why, DW_USAGE, "it looks personal");
    if (!failed(&why) && !apply_edit(table->sync, &edit, &why) && why.code == DW_USAGE) {
        /* The name may be one that every source or zipper has, such as "dt". */
        table->sync->entry.size = 0;
        buf_printf(&table->sync->entry, "%s_", name);
        edit.name = buf_string(&table->sync->entry);
        edit.from = name;
        if (!relation_column(source, edit.name))
            apply_edit(table->sync, &edit, &why);
    }
    if (!failed(&why))
        store_notice(store, "%s has a new column, %s: it is added to %s as %s", table->label, name,
                     source->name, edit.type);
    else if (why.code == DW_USAGE && !ahead)
        store_notice(store, "%s has a new column, %s, which is not added to %s: %s", table->label,
                     name, source->name, why.message);
}

/* The narrowest type that holds the values of both. */
static struct type widest(struct type a, struct type b)
{
    bool are_exact =
        (a.id == DW_INT || a.id == DW_DECIMAL) && (b.id == DW_INT || b.id == DW_DECIMAL);
    if (are_exact && (a.id == DW_DECIMAL || b.id == DW_DECIMAL)) {
        int a_whole = a.id == DW_INT ? INT_DIGITS : a.precision - a.scale;
        int b_whole = b.id == DW_INT ? INT_DIGITS : b.precision - b.scale;
        int scale = a.scale > b.scale ? a.scale : b.scale;
        int digits = (a_whole > b_whole ? a_whole : b_whole) + scale;
        if (digits <= DECIMAL_DIGITS_MAX)
            return (struct type){
                .id = DW_DECIMAL, .precision = (uint8_t)digits, .scale = (uint8_t)scale};
    } else if (a.id == b.id || (a.id == DW_TIMESTAMP && b.id == DW_DATE)) {
        return a;
    } else if (a.id == DW_DATE && b.id == DW_TIMESTAMP) {
        return b;
    }
    return (struct type){.id = DW_TEXT};
}

static void widen_column(dw_sync_table *table, const struct relation *source,
                         const struct column *own, const struct sync_column *column, bool ahead)
{
    const dw_store *store = table->sync->ingest->store;
    struct type type = widest(own->type, column->type);
    struct room rooms[2];
    struct edit edit = {source->name, own->name, type_name(&type, &rooms[0]), NULL};
    dw_error why;
    if (strcmp(edit.type, type_name(&own->type, &rooms[1])) == 0)
        return;
    /* In a key that stays an int, '01' would be taken for '1'; in a decimal, 1.234 for 1.23. */
    if (own->in_key &&
        (type.id == DW_TEXT || (own->type.id == DW_DECIMAL && type.scale > own->type.scale)))
        err_store(table->sync->err, DW_CAUSE_NONE,
                  "%s.%s has a new type, so the key of %s no longer tells its rows apart; put a "
                  "source whose key has the type %s in its place",
                  table->label, column->name.text, source->name, edit.type);
    else if (apply_edit(table->sync, &edit, &why))
        store_notice(store, "%s.%s has a new type: %s.%s is widened to %s", table->label,
                     column->name.text, source->name, own->name, edit.type);
    else if (why.code == DW_USAGE && !ahead)
        store_notice(store, "%s.%s has a new type, which %s cannot follow: %s", table->label,
                     column->name.text, source->name, why.message);
}

static const struct column *column_fed_by(const struct relation *source, const char *name)
{
    for (size_t i = 0; i < source->column_count; i++) {
        const struct column *column = &source->columns[i];
        if (strcasecmp(column->from, name) == 0 || strcasecmp(column->name, name) == 0)
            return column;
        for (size_t n = 0; n < column->older_from_count; n++) {
            if (strcasecmp(column->older_from[n], name) == 0)
                return column;
        }
    }
    return NULL;
}

static void follow_column(dw_sync_table *table, const struct relation *source,
                          const struct sync_column *column, bool ahead)
{
    const struct column *own = column_fed_by(source, column->name.text);
    bool key_lacks_it = column->flags & DW_COLUMN_KEY && !(own && own->in_key);
    if (key_lacks_it && source->follows_schema && column->flags & DW_COLUMN_JOINED_KEY)
        err_store(table->sync->err, DW_CAUSE_NONE,
                  "%s has joined the key of %s, so the key of %s no longer tells its rows apart; "
                  "put a source with the new key in its place",
                  column->name.text, table->label, source->name);
    else if (key_lacks_it && source->kind == KIND_SOURCE && !ahead)
        store_notice(table->sync->ingest->store,
                     "%s is in the key of %s, but not in that of %s: rows that differ only in it "
                     "are taken for one",
                     column->name.text, table->label, source->name);
    if (!source->follows_schema || column->type.id == DW_NULL || failed(table->sync->err))
        return;
    if (!own && column->flags & DW_COLUMN_ADDED)
        add_column(table, source, column, ahead);
    else if (own && column->flags & DW_COLUMN_RETYPED)
        widen_column(table, source, own, column, ahead);
}

dw_status dw_sync_follow(dw_sync_table *table, bool ahead, dw_error *err)
{
    dw_sync *sync = table->sync;
    const struct sync_column *columns = BUF_ITEMS(&table->columns, struct sync_column);
    sync_table_update(table);
    TAKER_EACH (index, table) {
        const struct relation *source = &sync->ingest->schema->relations[*index];
        for (size_t i = 0; !failed(sync->err) && i < BUF_COUNT(&table->columns, struct sync_column);
             i++)
            follow_column(table, source, &columns[i], ahead);
    }
    uint64_t generation = 0;
    return dw_sync_refresh(sync, &generation, err);
}
