/* The commands that read data and load it, and those that undo that. */
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

dw_reading call_reading(const call *c)
{
    return (dw_reading){
        .kind = (dw_input_kind)c->option[OPT_INPUT].number,
        .encoding = call_text(c, OPT_ENCODING),
        .date_order = (dw_date_order)c->option[OPT_DATE_ORDER].number,
        .decimal_comma = call_has(c, OPT_DECIMAL_COMMA),
    };
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_name[0] != '_';
}

/* What a file holds by its name, or a folder by that of its first file. */
static dw_input_kind kind_by_name(const char *path)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_shown, alphasort);
    const char *name = count > 0 ? entries[0]->d_name : path;
    int flags = FNM_EXTMATCH | FNM_CASEFOLD;
    dw_input_kind kind = fnmatch("*.[ct]sv?(.gz)", name, flags) == 0 ? DW_INPUT_ROWS
                         : fnmatch("*.sql?(.gz)", name, flags) == 0  ? DW_INPUT_SQL
                                                                     : DW_INPUT_EVENTS;
    while (count-- > 0)
        free(entries[count]);
    free(entries);
    return kind;
}

static const char *kind_words(dw_input_kind kind)
{
    return kind == DW_INPUT_ROWS ? "rows" : kind == DW_INPUT_SQL ? "a dump" : "events";
}

/* The reading of files that hold events unless --input or their names say otherwise. */
static dw_status reading_by_name(const call *c, const char *const *paths, size_t count,
                                 dw_reading *reading, dw_error *err)
{
    *reading = call_reading(c);
    if (call_has(c, OPT_INPUT))
        return DW_OK;
    reading->kind = kind_by_name(paths[0]);
    for (size_t i = 1; i < count; i++)
        if (kind_by_name(paths[i]) != reading->kind)
            return fail(err, DW_USAGE,
                        "by their names, '%s' holds %s and '%s' %s; give them to separate "
                        "commands, or say with --input what all hold",
                        paths[0], kind_words(reading->kind), paths[i],
                        kind_words(kind_by_name(paths[i])));
    return DW_OK;
}

static dw_status infer_from_files(call *c, char **definition, dw_error *err)
{
    dw_reading reading;
    if (call_has(c, OPT_TABLES) || call_has(c, OPT_MASK) || call_has(c, OPT_TIMEZONE))
        return fail(err, DW_USAGE, "--tables, --mask and --timezone are for a database's URL");
    dw_status status = reading_by_name(c, c->arguments, c->count, &reading, err);
    if (status == DW_OK)
        status = dw_infer(c->arguments, c->count, &reading, &c->library, definition, err);
    return status;
}

dw_status cmd_infer(call *c, dw_error *err)
{
    char *definition = NULL;
    const char *first = c->arguments[0];
    bool is_url = strncmp(first + strspn(first, "abcdefghijklmnopqrstuvwxyz"), "://", 3) == 0;
    if (is_url && c->count > 1)
        return fail(err, DW_USAGE, "infer takes one URL, or files");
    dw_status status = is_url ? draft_from_upstream(c, first, false, &definition, err)
                              : infer_from_files(c, &definition, err);
    if (status == DW_OK)
        print_json(definition);
    free(definition);
    return status;
}

static dw_status ingest_files(call *c, const char *source, dw_reading reading,
                              const char *const *paths, size_t count, dw_error *err)
{
    dw_ingest_request how = {
        .size = sizeof how,
        .reading = reading,
        .source = source,
        .day = call_day(c, OPT_DATE),
        .strict = call_has(c, OPT_STRICT),
        .dry_run = call_has(c, OPT_DRY_RUN),
        .full = call_has(c, OPT_FULL),
        .replace = call_has(c, OPT_REPLACE),
        .rejects_path = call_text(c, OPT_REJECTS),
        .at = call_text(c, OPT_AT),
        .refill = call_has(c, OPT_REFILL),
    };
    dw_ingest *ingest = NULL;
    dw_status status = dw_ingest_open_with(c->store, &how, &ingest, err);
    if (status == DW_OK && strcmp(paths[0], "-") == 0 && isatty(STDIN_FILENO))
        say("reading standard input; Ctrl-D ends it");
    if (status == DW_OK)
        status = dw_ingest_files(ingest, paths, count, err);
    if (status == DW_OK)
        status = dw_ingest_finish(ingest, &c->rows, err);
    dw_ingest_close(ingest);
    return status;
}

dw_status cmd_ingest(call *c, dw_error *err)
{
    static const char *const standard_input[] = {"-"};
    const char *source = call_text(c, OPT_SOURCE);
    dw_reading reading = call_reading(c);
    for (size_t i = 0; !source && !call_has(c, OPT_INPUT) && i < c->count; i++)
        if (kind_by_name(c->arguments[i]) == DW_INPUT_ROWS)
            return fail(err, DW_USAGE,
                        "by its name, '%s' holds plain rows, which need --source SOURCE and "
                        "--date DAY; if it holds events, say --input events",
                        c->arguments[i]);
    bool has_dump = false;
    for (size_t i = 0; i < c->count; i++)
        has_dump |= kind_by_name(c->arguments[i]) == DW_INPUT_SQL;
    if (has_dump && reading_by_name(c, c->arguments, c->count, &reading, err) != DW_OK)
        return err->code;
    if (source && !has_dump && !call_has(c, OPT_INPUT))
        reading.kind = DW_INPUT_ROWS;
    if (c->count == 0)
        return ingest_files(c, source, reading, standard_input, 1, err);
    return ingest_files(c, source, reading, c->arguments, c->count, err);
}

static dw_status load(call *c, const char *table, dw_error *err)
{
    dw_load_options how = {
        .day = call_day(c, OPT_DATE),
        .table = table,
        .dry_run = call_has(c, OPT_DRY_RUN),
        .scheduled = call_has(c, OPT_SCHEDULED),
    };
    if (call_has(c, OPT_AT)) {
        dw_instant at = 0;
        dw_schedule then;
        if (dw_instant_parse(c->store, call_text(c, OPT_AT), &at, err) != DW_OK ||
            dw_schedule_at(c->store, at, &then, err) != DW_OK)
            return err->code;
        how.day = then.today;
    }
    return dw_load(c->store, &how, &c->rows, err);
}

dw_status cmd_load(call *c, dw_error *err)
{
    return load(c, NULL, err);
}

static bool text_is(const dw_value *value, const char *text)
{
    return value->size == strlen(text) && memcmp(value->text, text, value->size) == 0;
}

/* An ingest would take a source in place of the table, and only the load after it would fail. */
static dw_status refuse_source(call *c, const char *table, dw_error *err)
{
    dw_rows *rows = NULL;
    dw_status status = dw_tables(c->store, &rows, err);
    while (status == DW_OK && (status = dw_rows_next(rows, err)) == DW_OK)
        if (text_is(dw_rows_find(rows, "table"), table) &&
            text_is(dw_rows_find(rows, "kind"), "source"))
            status =
                fail(err, DW_USAGE, "'%s' is a source; merge takes a table that it feeds", table);
    dw_rows_close(rows);
    return status == DW_DONE ? DW_OK : status;
}

dw_status cmd_merge(call *c, dw_error *err)
{
    const char *table = c->arguments[0];
    const char *const *paths = c->arguments + 1;
    size_t count = c->count - 1;
    if (!call_has(c, OPT_DATE) && !call_has(c, OPT_AT))
        return fail(err, DW_USAGE, "merge needs --date DAY, or for a dump --at TIME");
    if (count == 0) {
        for (const option_use *use = c->command->options; use->id; use++)
            if (call_has(c, use->id) && use->id != OPT_DATE && use->id != OPT_DRY_RUN)
                return fail(err, DW_USAGE, "%s needs a FILE, or '-' for standard input",
                            options[use->id].name);
        return load(c, table, err);
    }
    dw_reading reading;
    dw_status status = reading_by_name(c, paths, count, &reading, err);
    if (status == DW_OK)
        status = refuse_source(c, table, err);
    if (status == DW_OK)
        status = ingest_files(c, table, reading, paths, count, err);
    if (status == DW_OK)
        status = print_rows(c, err);
    if (status == DW_OK && call_has(c, OPT_DRY_RUN))
        say("a dry run stores nothing, so the load's report leaves these files out");
    return status == DW_OK ? load(c, table, err) : status;
}

dw_status cmd_rollback(call *c, dw_error *err)
{
    return dw_rollback(c->store, call_day(c, OPT_DATE), &c->rows, err);
}

dw_status cmd_retract(call *c, dw_error *err)
{
    int64_t run = 0;
    dw_status status = count_parse("RUN", c->arguments[0], &run, err);
    return status == DW_OK ? dw_retract(c->store, (uint64_t)run, &c->rows, err) : status;
}
