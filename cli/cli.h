/* What the files of dwctl share. A command is a function of a parsed call; main opens the store
 * before it, and afterwards prints the rows and the error that it left. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <limits.h>
#include <stdio.h>

#include "table.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

typedef struct setting {
    char name[64]; /* as typed, up to any `=` */
    option_id id;
    const char *text; /* NULL for an option without a value */
    int64_t number;   /* a day, a count or a choice's value; 1 for an option without a value */
} setting;

typedef struct call {
    const command *command; /* NULL with --help or --version alone */
    const char **words;     /* the command's name, then its arguments */
    const char *const *arguments;
    size_t count;
    setting *settings; /* in the order given */
    size_t setting_count;
    setting option[OPTION_COUNT]; /* the last of each; zeros if it was not given */

    const char *folder;
    dw_options library;
    dw_store *store;
    dw_rows *rows; /* what the command has to print */
} call;

static inline bool call_has(const call *c, option_id id)
{
    return c->option[id].id != OPT_NONE;
}

static inline const char *call_text(const call *c, option_id id)
{
    return c->option[id].text;
}

static inline dw_day call_day(const call *c, option_id id)
{
    return (dw_day)c->option[id].number;
}

/* How the options say that files are read. */
dw_reading call_reading(const call *c);

/* ---- parse.c ---- */

/* The call borrows `argv`. Free it also after a failure. */
dw_status call_parse(call *c, int argc, char **argv, dw_error *err);
void call_free(call *c);

/* Finds the command that `words` start with. */
dw_status command_find(const char *const *words, size_t count, const command **found,
                       dw_error *err);

/* Reads a whole number above zero; `what` names it in the error. */
dw_status count_parse(const char *what, const char *text, int64_t *number, dw_error *err);

/* ---- message.c: standard error ---- */

dw_status fail(dw_error *err, dw_status code, const char *format, ...) PRINTF_LIKE(3);
void say(const char *format, ...) PRINTF_LIKE(1);
void print_escaped(FILE *out, const char *text, size_t size);

/* Sets the callbacks that show notices and, at a terminal, progress. */
void message_callbacks(dw_options *library);
void progress_erase(void);

/* ---- stream.c: standard input and output ---- */

/* Keeps any file that is opened later from taking the place of a closed standard stream. */
dw_status streams_reserve(dw_error *err);

/* Reads a file, or standard input for "-", with a final NUL. The caller frees the text. */
dw_status read_whole(const char *path, char **text, size_t *size, dw_error *err);

/* Prints and closes the call's rows, if any. A reader that has left is no failure. */
dw_status print_rows(call *c, dw_error *err);

/* Prints JSON text as it is, but that a terminal gets no control character. */
void print_json(const char *text);

/* Reports what was printed and did not arrive. */
dw_status print_finish(dw_error *err);

/* ---- serve.c and upstream.c: the work that dwsched does ---- */

/* The paths of this program, and of the dwsched beside it or else the installed one. */
struct programs {
    char dwctl[PATH_MAX];
    char dwsched[PATH_MAX + sizeof "dwsched"];
};

dw_status programs_find(struct programs *programs, dw_error *err);

/* Drafts a definition from a server's catalog, by the call's options; the caller frees it. With
 * `check`, the server must be fit for `sync`. */
dw_status draft_from_upstream(const call *c, const char *url, bool check, char **definition,
                              dw_error *err);

/* ---- The commands ---- */

/* define.c */
command_function cmd_init, cmd_definition, cmd_apply, cmd_route_add, cmd_route_rm, cmd_route_ls;
/* ingest.c */
command_function cmd_infer, cmd_ingest, cmd_load, cmd_merge, cmd_rollback, cmd_retract;
/* query.c */
command_function cmd_get, cmd_history, cmd_scan, cmd_diff, cmd_query, cmd_describe, cmd_partitions,
    cmd_status, cmd_runs, cmd_rejects;
/* care.c */
command_function cmd_verify, cmd_backup, cmd_compact, cmd_prune, cmd_forget, cmd_export, cmd_import;
/* serve.c */
command_function cmd_serve;
/* upstream.c */
command_function cmd_sync;
/* main.c */
command_function cmd_help;

#endif
