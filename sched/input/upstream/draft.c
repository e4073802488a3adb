/* `dwctl infer URL`: a definition from the server's catalog. */
#include "input/upstream/command.h"
#include "input/upstream/upstream.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Patterns as the user gave them, separated by commas. */
struct patterns {
    const char *option;
    char *text; /* with a NUL for each comma */
    size_t size;
    bool *used; /* at the offset of each pattern: whether it has matched something */
};

struct drafting {
    const char *database;
    struct patterns tables, masks;
};

static bool patterns_read(struct patterns *self, char **argv, const char *option, dw_error *err)
{
    const char *text = command_option(argv, option);
    *self = (struct patterns){.option = option};
    if (!text)
        return true;
    self->size = strlen(text) + 1;
    if (!(self->text = strdup(text)) || !(self->used = calloc(self->size, sizeof(bool))))
        return fail_memory(err);
    for (char *comma = self->text; (comma = strchr(comma, ','));)
        *comma++ = '\0';
    return true;
}

/* With a `column`, each pattern is a table's, a dot, and a column's; or a column's alone. */
static bool patterns_match(struct patterns *self, const struct table_name *name, const char *column)
{
    bool any = false;
    for (size_t at = 0; at < self->size; at += strlen(self->text + at) + 1) {
        char *pattern = self->text + at + strspn(self->text + at, " ");
        char *dot = column ? strrchr(pattern, '.') : NULL;
        if (dot)
            *dot = '\0';
        bool matches = ((column && !dot) || name_matches(pattern, name)) &&
                       (!column || dw_matches(dot ? dot + 1 : pattern, column));
        if (dot)
            *dot = '.';
        self->used[at] |= matches;
        any |= matches;
    }
    return any;
}

/* A mistyped mask would leave its column in the clear. */
static bool patterns_all_used(const struct patterns *self, const char *what, dw_error *err)
{
    for (size_t at = 0; at < self->size; at += strlen(self->text + at) + 1) {
        if (!self->used[at] && !(self->text[at] == '*' && self->text[at + 1] == '.'))
            return fail(err, DW_USAGE, "%s: '%s' matches no %s that the account can read",
                        self->option, self->text + at, what);
    }
    return true;
}

static bool wants_table(void *context, const struct table_name *name)
{
    struct drafting *self = context;
    return strcmp(name->database, self->database) == 0 &&
           (!self->tables.text || patterns_match(&self->tables, name, NULL));
}

static void warn_of_moment(const struct table_name *table, const char *column)
{
    char text[2 * sizeof(struct name_room)];
    snprintf(
        text, sizeof text,
        "%s has the moment %s in its key: if the warehouse's zone sets its clocks back, rows an "
        "hour apart can fall together; the type \"text\" keeps them apart",
        NAME_TEXT(table), column);
    command_notice(text);
}

/* False if it is left out. */
static bool draft_table(struct drafting *self, dw_draft *draft, const struct table *table)
{
    const struct table_name *name = &table->name;
    char text[2 * sizeof(struct name_room)];
    const char *unusable = strchr(NAME_TEXT(name), '*')
                               ? "a \"from\" would take the * in its name for a pattern"
                               : table->unusable;
    if (unusable) {
        snprintf(text, sizeof text, "%s is left out: %s", NAME_TEXT(name), unusable);
        command_notice(text);
        return false;
    }
    bool is_plain = !name->schema || strcmp(name->schema, "public") == 0;
    snprintf(text, sizeof text, "%s%s%s", is_plain ? "" : name->schema, is_plain ? "" : "_",
             name->table);
    dw_draft_table(draft, NAME_TEXT(name), text);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        char room[DW_TYPE_TEXT_BYTES];
        dw_draft_column(draft, column->name, column_type(column, room), column->key_place,
                        patterns_match(&self->masks, name, column->name) ? "hmac-sha256" : NULL);
        if (column->key_place && column->utc)
            warn_of_moment(name, column->name);
    }
    return true;
}

/* The database's name, as far as an upstream and a PostgreSQL slot can have it. */
static void name_upstream(const char *database, char *name, size_t room)
{
    size_t size = 0;
    for (; database[size] && size + 1 < room; size++) {
        unsigned char byte = (unsigned char)database[size];
        name[size] = (char)(isalnum(byte) ? tolower(byte) : '_');
    }
    name[size] = '\0';
}

static bool print_draft(struct drafting *self, char **argv, const struct link_setup *setup,
                        const struct catalog *catalog, const dw_options *options, dw_error *err)
{
    dw_draft *draft = NULL;
    char *definition = NULL;
    if (dw_draft_open(options, &draft, err) != DW_OK)
        return false;
    dw_draft_upstream(draft, setup->name, setup->url);
    bool any = false;
    for (size_t i = 0; i < catalog->count; i++)
        any |= draft_table(self, draft, catalog->tables[i]);
    bool ok = patterns_all_used(&self->tables, "table", err) &&
              (any || fail(err, DW_USAGE, "the account can read no table in %s", self->database)) &&
              patterns_all_used(&self->masks, "column", err) &&
              dw_draft_finish(draft, command_option(argv, "--timezone"), &definition, err) == DW_OK;
    if (ok && (fputs(definition, stdout) < 0 || fflush(stdout) != 0))
        ok = fail(err, DW_STORE, "cannot hand the definition over");
    free(definition);
    dw_draft_close(draft);
    return ok;
}

static void on_notice(struct link_setup *setup, const char *message)
{
    (void)setup;
    command_notice(message);
}

bool command_draft(char **argv, const dw_options *options, dw_error *err)
{
    char name[48] = "", slot[64] = "";
    struct link_setup setup = {.name = name,
                               .url = command_option(argv, "--url"),
                               .password = password_from(NULL),
                               .slot = slot,
                               .owned = "",
                               .notice = on_notice};
    if (!setup.url)
        return fail(err, DW_USAGE, "this program is started by `dwctl infer`");
    const struct driver *driver = driver_of(setup.url, err);
    struct link *link = driver ? driver->open(&setup, err) : NULL;
    if (!link)
        return false;
    struct drafting self = {0};
    struct catalog catalog = {0};
    bool ok = driver->connect(link, err);
    if (ok) {
        self.database = link->database;
        name_upstream(link->database, name, sizeof name);
        snprintf(slot, sizeof slot, "dwctl_%s", name);
    }
    ok = ok && patterns_read(&self.tables, argv, "--tables", err) &&
         patterns_read(&self.masks, argv, "--mask", err) &&
         (!command_option(argv, "--check") || driver->check(link, true, err)) &&
         driver->catalog(link, &(struct table_filter){wants_table, &self}, &catalog, err) &&
         print_draft(&self, argv, &setup, &catalog, options, err);
    catalog_clear(&catalog);
    driver->close(link);
    free(self.tables.text);
    free(self.tables.used);
    free(self.masks.text);
    free(self.masks.used);
    return ok;
}
