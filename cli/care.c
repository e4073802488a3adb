/* The commands that look after a store. */
#include <signal.h>

#include "cli.h"

dw_status cmd_verify(call *c, dw_error *err)
{
    return dw_verify(c->store, call_has(c, OPT_DEEP), &c->rows, err);
}

dw_status cmd_backup(call *c, dw_error *err)
{
    return dw_backup(c->store, c->arguments[0], &c->rows, err);
}

dw_status cmd_compact(call *c, dw_error *err)
{
    return dw_compact(c->folder, &c->library, &c->rows, err);
}

dw_status cmd_prune(call *c, dw_error *err)
{
    dw_prune_request request = {sizeof request, call_day(c, OPT_BEFORE), call_has(c, OPT_DRY_RUN)};
    return dw_prune_with(c->store, &request, &c->rows, err);
}

dw_status cmd_forget(call *c, dw_error *err)
{
    dw_forget_request request = {sizeof request, c->arguments[0], c->arguments + 1, c->count - 1,
                                 call_has(c, OPT_DRY_RUN)};
    return dw_forget_with(c->store, &request, &c->rows, err);
}

static dw_store *_Atomic exporting;

static void cancel_export(int signal_number)
{
    (void)signal_number;
    dw_cancel(exporting);
}

/* After Ctrl-C an export takes back its unfinished files, and only then ends by the signal. A
 * second Ctrl-C ends it at once. */
static dw_status export_until_interrupted(call *c, const dw_export_request *how, dw_error *err)
{
    struct sigaction before,
        cancel = {.sa_handler = cancel_export, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    exporting = c->store;
    sigaction(SIGINT, NULL, &before);
    if (before.sa_handler != SIG_IGN)
        sigaction(SIGINT, &cancel, NULL);
    dw_status status = dw_export_with(c->store, how, &c->rows, err);
    sigaction(SIGINT, &before, NULL);
    if (dw_error_cause(err) == DW_CAUSE_CANCELLED) {
        progress_erase();
        raise(SIGINT);
    }
    return status;
}

dw_status cmd_export(call *c, dw_error *err)
{
    bool all = call_has(c, OPT_ALL);
    if (all && c->count == 2)
        return fail(err, DW_USAGE, "give the table '%s' or --all, not both", c->arguments[0]);
    if (!all && c->count == 1)
        return fail(err, DW_USAGE, "export needs a DIR after '%s', or --all", c->arguments[0]);
    dw_export_request how = {
        .size = sizeof how,
        .table = all ? NULL : c->arguments[0],
        .path = c->arguments[c->count - 1],
        .format = call_has(c, OPT_PART_FORMAT) ? (dw_format)c->option[OPT_PART_FORMAT].number
                                               : DW_FORMAT_HIVE,
        .open_end = call_day(c, OPT_OPEN_END),
        .update = call_has(c, OPT_UPDATE),
    };
    return export_until_interrupted(c, &how, err);
}

dw_status cmd_import(call *c, dw_error *err)
{
    return dw_import(c->store, c->arguments[0], c->arguments[1], call_day(c, OPT_DATE),
                     call_has(c, OPT_DRY_RUN), &c->rows, err);
}
