/* The commands that say what a store holds: its definition and its routes. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

dw_status cmd_init(call *c, dw_error *err)
{
    char *file = NULL;
    const char *definition = NULL;
    size_t size = 0;
    dw_status status;
    if (call_has(c, OPT_DEFINITION)) {
        status = read_whole(call_text(c, OPT_DEFINITION), &file, &size, err);
        definition = file;
    } else if (call_has(c, OPT_UPSTREAM)) {
        status = draft_from_upstream(c, call_text(c, OPT_UPSTREAM), true, &file, err);
        definition = file;
        size = file ? strlen(file) : 0;
    } else if (call_has(c, OPT_PRESET)) {
        status = dw_preset(call_text(c, OPT_PRESET), &definition, err);
        size = definition ? strlen(definition) : 0;
    } else {
        status = fail(err, DW_USAGE,
                      "init needs --upstream URL, --preset NAME or --definition FILE; 'dwctl "
                      "infer' drafts one");
    }
    if (status == DW_OK)
        status = dw_init(c->folder, definition, size, &c->library, err);
    if (status == DW_OK)
        say("created a store in '%s'", c->folder);
    free(file);
    return status;
}

dw_status cmd_definition(call *c, dw_error *err)
{
    char *definition = NULL;
    dw_status status = dw_definition(c->store, &definition, err);
    if (status == DW_OK)
        print_json(definition);
    free(definition);
    return status;
}

dw_status cmd_apply(call *c, dw_error *err)
{
    dw_apply_options how = {.dry_run = call_has(c, OPT_DRY_RUN), .drop = call_has(c, OPT_DROP)};
    char *definition = NULL;
    size_t size = 0;
    dw_status status = read_whole(c->arguments[0], &definition, &size, err);
    if (status == DW_OK)
        status = dw_apply(c->store, definition, size, &how, &c->rows, err);
    free(definition);
    return status;
}

dw_status cmd_route_add(call *c, dw_error *err)
{
    dw_route route = {
        .source_table = c->arguments[0],
        .sink_table = c->arguments[1],
        .sink_columns = call_text(c, OPT_COLUMNS),
        .sink_pk = call_text(c, OPT_KEY),
        .apply_deletes = c->option[OPT_DELETES].number,
    };
    dw_status status = dw_route_add(c->store, &route, err);
    if (status == DW_OK)
        say("%s now feeds live.%s; older rows need a replay or a bootstrap, or come with an "
            "upstream's next sync",
            route.source_table, route.sink_table);
    return status;
}

dw_status cmd_route_rm(call *c, dw_error *err)
{
    dw_status status = dw_route_remove(c->store, c->arguments[0], err);
    if (status == DW_OK)
        say("the route is removed; its live table keeps its rows");
    return status;
}

dw_status cmd_route_ls(call *c, dw_error *err)
{
    return dw_routes(c->store, &c->rows, err);
}
