/* The commands that only read. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "dwsync.h"

dw_status cmd_get(call *c, dw_error *err)
{
    const char *table = c->arguments[0];
    dw_when when = {.as_of = call_day(c, OPT_AS_OF), .at = call_text(c, OPT_AT)};
    if (!call_has(c, OPT_KEYS)) {
        if (c->count == 1)
            return fail(err, DW_USAGE, "get needs a KEY after '%s', or --keys FILE", table);
        return dw_get(c->store, table, c->arguments + 1, c->count - 1, &when, &c->rows, err);
    }
    if (c->count > 1)
        return fail(err, DW_USAGE, "give the key '%s' or --keys, not both", c->arguments[1]);
    dw_reading reading = call_reading(c);
    return dw_get_keys(c->store, table, call_text(c, OPT_KEYS), when.as_of, &reading, &c->rows,
                       err);
}

dw_status cmd_history(call *c, dw_error *err)
{
    return dw_history(c->store, c->arguments[0], c->arguments + 1, c->count - 1, &c->rows, err);
}

/* A key from an option that is repeated for each column. One column too many is kept, for the
 * library to refuse. */
static dw_key key_given(const call *c, option_id id, const char *columns[DW_KEY_COLUMNS_MAX + 1])
{
    dw_key key = {.columns = columns};
    for (size_t i = 0; i < c->setting_count && key.count <= DW_KEY_COLUMNS_MAX; i++)
        if (c->settings[i].id == id)
            columns[key.count++] = c->settings[i].text;
    return key;
}

dw_status cmd_scan(call *c, dw_error *err)
{
    const char *from[DW_KEY_COLUMNS_MAX + 1], *through[DW_KEY_COLUMNS_MAX + 1];
    const char *columns[DW_COLUMNS_MAX + 4];
    dw_scan_request how = {
        .size = sizeof how,
        .table = c->arguments[0],
        .partition = call_day(c, OPT_PARTITION),
        .as_of = call_day(c, OPT_AS_OF),
        .columns = columns,
        .from = key_given(c, OPT_FROM_KEY, from),
        .through = key_given(c, OPT_THROUGH_KEY, through),
    };
    char *list = NULL;
    if (call_has(c, OPT_COLUMNS) && !(list = strdup(call_text(c, OPT_COLUMNS))))
        return fail(err, DW_STORE, "out of memory");
    for (char *rest = list; rest && how.column_count < sizeof columns / sizeof *columns;)
        columns[how.column_count++] = strsep(&rest, ",");
    dw_status status = dw_scan_with(c->store, &how, &c->rows, err);
    free(list);
    return status;
}

dw_status cmd_diff(call *c, dw_error *err)
{
    dw_diff_request how = {
        .size = sizeof how,
        .table = c->arguments[0],
        .from = call_day(c, call_has(c, OPT_AGAINST) ? OPT_AS_OF : OPT_FROM_DAY),
        .to = call_day(c, OPT_TO_DAY),
        .against = call_text(c, OPT_AGAINST),
        .reading = call_reading(c),
    };
    if (!how.against && !how.to)
        return fail(err, DW_USAGE, "diff needs --from DAY and --to DAY, or --against FILE");
    if (call_has(c, OPT_INPUT) && how.reading.kind == DW_INPUT_EVENTS)
        return fail(err, DW_USAGE, "diff compares with plain rows, not with events");
    bool differs = false;
    /* Printed here, since a failure on the way must not pass for a difference. */
    dw_status status = dw_diff(c->store, &how, &differs, &c->rows, err);
    if (status == DW_OK)
        status = print_rows(c, err);
    if (status == DW_OK && differs && (status = print_finish(err)) == DW_OK)
        return fail(err, DW_NOT_FOUND, "there are differences");
    return status;
}

/* Splits each NAME=VALUE. The caller frees the names. */
static dw_status read_parameters(const call *c, dw_parameter *parameters, size_t *count,
                                 dw_error *err)
{
    for (const setting *given = c->settings; given < c->settings + c->setting_count; given++) {
        if (given->id != OPT_PARAM)
            continue;
        const char *equals = strchr(given->text, '=');
        if (!equals || equals == given->text)
            return fail(err, DW_USAGE, "--param takes NAME=VALUE, not '%s'", given->text);
        char *name = strndup(given->text, (size_t)(equals - given->text));
        if (!name)
            return fail(err, DW_STORE, "out of memory");
        parameters[(*count)++] =
            (dw_parameter){name, {.type = DW_TEXT, .text = equals + 1, .size = strlen(equals + 1)}};
    }
    return DW_OK;
}

static dw_status run_statement(call *c, const char *sql, dw_error *err)
{
    dw_parameter *parameters = calloc(c->setting_count + 1, sizeof *parameters);
    if (!parameters)
        return fail(err, DW_STORE, "out of memory");
    dw_query_request request = {.size = sizeof request,
                                .sql = sql,
                                .parameters = parameters,
                                .as_of = call_day(c, OPT_AS_OF)};
    dw_status status = read_parameters(c, parameters, &request.parameter_count, err);
    if (status == DW_OK)
        status = dw_query_with(c->store, &request, &c->rows, err);
    for (size_t i = 0; i < request.parameter_count; i++)
        free((void *)parameters[i].name);
    free(parameters);
    return status;
}

dw_status cmd_query(call *c, dw_error *err)
{
    if (c->count == 1 && strcmp(c->arguments[0], "-") != 0)
        return run_statement(c, c->arguments[0], err);
    char *sql = NULL;
    size_t size = 0;
    dw_status status = read_whole("-", &sql, &size, err);
    if (status == DW_OK && strlen(sql) != size)
        status = fail(err, DW_USAGE, "the SQL holds a NUL byte; if it is UTF-16, save it as UTF-8");
    if (status == DW_OK)
        status = run_statement(c, sql, err);
    free(sql);
    return status;
}

dw_status cmd_describe(call *c, dw_error *err)
{
    return dw_describe(c->store, c->count ? c->arguments[0] : NULL, &c->rows, err);
}

dw_status cmd_partitions(call *c, dw_error *err)
{
    return dw_partitions(c->store, c->arguments[0], &c->rows, err);
}

static dw_status check(call *c, dw_error *err)
{
    int64_t max_lag = c->option[OPT_MAX_LAG].number;
    dw_rows *troubles = NULL;
    dw_status status = dw_check(c->store, max_lag, &troubles, err);
    if (status == DW_OK)
        status = dw_rows_next(troubles, err);
    dw_rows_close(troubles);
    if (status != DW_OK)
        return status == DW_DONE ? DW_OK : status;
    /* Rows are read once, so those to print are asked for anew. */
    status = dw_check(c->store, max_lag, &c->rows, err);
    return status == DW_OK ? fail(err, DW_NOT_FOUND, "the store needs attention") : status;
}

dw_status cmd_status(call *c, dw_error *err)
{
    return call_has(c, OPT_CHECK) ? check(c, err) : dw_sync_status(c->store, &c->rows, err);
}

dw_status cmd_runs(call *c, dw_error *err)
{
    return dw_runs(c->store, (size_t)c->option[OPT_LIMIT].number, &c->rows, err);
}

dw_status cmd_rejects(call *c, dw_error *err)
{
    if (call_has(c, OPT_CLEAR))
        return dw_rejects_clear(c->store, err);
    return dw_rejects(c->store, (size_t)c->option[OPT_LIMIT].number, &c->rows, err);
}
