/* What the engine keeps in the store beside the position, as notes of JSON text:
 *
 *   owned       what the driver has made on the server, in its own words
 *   prepared    the XA transactions that wait: their names, and where the log has them
 *   table/HASH  a captured table as it was last read, whether that still fits, and if it is due */
#include "input/upstream/upstream.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define TABLE_PREFIX "table/"

/* ---- Writing. Once memory has run out, these leave `*ok` false ---- */

static void put_text(cJSON *object, const char *name, const char *text, bool *ok)
{
    *ok &= !text || cJSON_AddStringToObject(object, name, text);
}

static void put_number(cJSON *object, const char *name, unsigned number, bool *ok)
{
    *ok &= !number || cJSON_AddNumberToObject(object, name, number);
}

static cJSON *put_object(cJSON *array, bool *ok)
{
    cJSON *object = array ? cJSON_CreateObject() : NULL;
    *ok &= cJSON_AddItemToArray(array, object) != 0;
    return object;
}

static void put_name(cJSON *object, const struct table_name *name, bool *ok)
{
    put_text(object, "database", name->database, ok);
    put_text(object, "schema", name->schema, ok);
    put_text(object, "table", name->table, ok);
}

static void put_table(cJSON *note, const struct table *table, bool *ok)
{
    put_name(note, &table->name, ok);
    put_text(note, "stamp", table->stamp, ok);
    put_text(note, "detail", table->detail, ok);
    cJSON *columns = cJSON_AddArrayToObject(note, "columns");
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        cJSON *object = put_object(columns, ok);
        put_text(object, "name", column->name, ok);
        put_text(object, "sql_type", column->sql_type, ok);
        put_text(object, "type", column->type, ok);
        put_text(object, "detail", column->detail, ok);
        put_number(object, "key_place", column->key_place, ok);
        put_number(object, "utc", column->utc, ok);
    }
    cJSON *cascades = cJSON_AddArrayToObject(note, "cascades");
    for (size_t i = 0; i < table->cascade_count; i++) {
        const struct cascade *cascade = &table->cascades[i];
        cJSON *object = put_object(cascades, ok);
        put_name(object, &cascade->parent, ok);
        put_text(object, "column", cascade->column, ok);
        put_number(object, "on_delete", cascade->on_delete, ok);
        put_number(object, "on_update", cascade->on_update, ok);
    }
}

/* Frees `json`. */
static bool write_note(struct upstream *self, const char *name, cJSON *json, bool ok)
{
    char *text = ok ? cJSON_PrintUnformatted(json) : NULL;
    ok = text ? dw_sync_note(self->sync, name, text, &self->err) == DW_OK : fail_memory(&self->err);
    cJSON_free(text);
    cJSON_Delete(json);
    return ok;
}

static bool write_capture(struct upstream *self, struct capture *capture)
{
    const char *table = NAME_TEXT(&capture->table->name);
    char name[32];
    snprintf(name, sizeof name, TABLE_PREFIX "%016" PRIx64, XXH3_64bits(table, strlen(table)));
    capture->unsaved = false;
    if (!dw_sync_captures(capture->handle) || !(capture->table->column_count || capture->due))
        return dw_sync_note(self->sync, name, NULL, &self->err) == DW_OK;
    bool ok = true;
    cJSON *note = cJSON_CreateObject();
    put_table(note, capture->table, &ok);
    put_number(note, "fits", capture->fits, &ok);
    put_number(note, "due", capture->due, &ok);
    return write_note(self, name, note, ok);
}

static bool write_prepared(struct upstream *self)
{
    bool ok = true;
    cJSON *note = cJSON_CreateArray();
    for (const struct prepared *prepared = self->prepared; prepared; prepared = prepared->next) {
        cJSON *object = put_object(note, &ok);
        put_text(object, "xid", prepared->xid, &ok);
        put_text(object, "position", prepared->position, &ok);
        put_number(object, "overtaken", prepared->overtaken, &ok);
    }
    self->prepared_unsaved = false;
    return write_note(self, "prepared", note, ok);
}

bool notes_write(struct upstream *self)
{
    for (size_t i = 0; i < self->capture_count; i++) {
        if (self->captures[i]->unsaved && !write_capture(self, self->captures[i]))
            return false;
    }
    return !self->prepared_unsaved || write_prepared(self);
}

/* ---- Loading ---- */

static const char *text_in(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

static unsigned number_in(const cJSON *object, const char *name)
{
    const cJSON *number = cJSON_GetObjectItemCaseSensitive(object, name);
    return cJSON_IsNumber(number) && number->valueint > 0 ? (unsigned)number->valueint : 0;
}

/* A member that every such note has. The store's checksums vouch for the rest. */
static const char *required_in(const cJSON *object, const char *name)
{
    const char *text = text_in(object, name);
    return text ? text : "";
}

static struct table_name name_in(const cJSON *object)
{
    return (struct table_name){required_in(object, "database"), text_in(object, "schema"),
                               required_in(object, "table")};
}

static bool load_table(struct table *table, const cJSON *note, dw_error *err)
{
    bool ok = table_keep(table, text_in(note, "stamp"), &table->stamp, err) &&
              table_keep(table, text_in(note, "detail"), &table->detail, err);
    const cJSON *object;
    cJSON_ArrayForEach(object, cJSON_GetObjectItemCaseSensitive(note, "columns"))
    {
        struct table_column column = {required_in(object, "name"),    text_in(object, "sql_type"),
                                      text_in(object, "type"),        text_in(object, "detail"),
                                      number_in(object, "key_place"), number_in(object, "utc")};
        ok = ok && table_add_column(table, &column, err);
    }
    cJSON_ArrayForEach(object, cJSON_GetObjectItemCaseSensitive(note, "cascades"))
    {
        struct cascade cascade = {name_in(object), required_in(object, "column"),
                                  number_in(object, "on_delete"), number_in(object, "on_update")};
        ok = ok && table_add_cascade(table, &cascade, err);
    }
    return ok;
}

static bool load_capture(struct upstream *self, const cJSON *note)
{
    struct table_name name = name_in(note);
    struct capture *capture = capture_get(self, &name);
    if (!capture)
        return false;
    if (!dw_sync_captures(capture->handle)) {
        capture->unsaved = true; /* which removes the note */
        return true;
    }
    unsigned due = number_in(note, "due");
    capture->fits = number_in(note, "fits");
    capture->due = due < DUE_NOW ? (enum due)due : DUE_NOW;
    return load_table(capture->table, note, &self->err);
}

static bool load_prepared(struct upstream *self, const cJSON *note)
{
    const cJSON *object;
    cJSON_ArrayForEach(object, note)
    {
        if (!prepared_add(self, required_in(object, "xid"), required_in(object, "position"),
                          number_in(object, "overtaken")))
            return false;
    }
    return true;
}

static bool is_named(const dw_value *name, const char *text)
{
    return name->size == strlen(text) && memcmp(name->text, text, name->size) == 0;
}

static bool load_note(struct upstream *self, const dw_value *name, const dw_value *text)
{
    if (is_named(name, "position") || is_named(name, "owned")) {
        char **copy = is_named(name, "owned") ? &self->owned : &self->position;
        return (*copy = strndup(text->text, text->size)) || fail_memory(&self->err);
    }
    cJSON *note = cJSON_ParseWithLength(text->text, text->size);
    bool ok = !note                        ? fail_memory(&self->err)
              : is_named(name, "prepared") ? load_prepared(self, note)
                                           : load_capture(self, note);
    cJSON_Delete(note);
    return ok;
}

bool notes_load(struct upstream *self, bool tables)
{
    dw_rows *rows;
    dw_status status = dw_sync_notes(self->sync, &rows, &self->err);
    while (status == DW_OK && (status = dw_rows_next(rows, &self->err)) == DW_OK) {
        const dw_value *name = dw_rows_find(rows, "name");
        bool is_table = memmem(name->text, name->size, TABLE_PREFIX, strlen(TABLE_PREFIX));
        if (is_table == tables && !load_note(self, name, dw_rows_find(rows, "text")))
            status = self->err.code;
    }
    dw_rows_close(rows);
    return status == DW_DONE;
}
