/* dwctl: parse, open the store, run the command, print what it left. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "dwctl_wording.h"
#include "help.h"

static void report_crash(int signal_number)
{
    const char *message =
        "dwctl: stopped by a fault; the store may be damaged: run 'dwctl verify', "
        "and restore a backup if that fails too\n";
    if (signal_number == SIGABRT && errno == ENOMEM) /* simdjson, as it sets itself up */
        message = "dwctl: out of memory\n";
    ssize_t written = write(STDERR_FILENO, message, strlen(message));
    (void)written;
    _exit(DW_STORE);
}

/* LMDB trusts the pages that it maps, so a damaged file can end in any of these signals. */
static void catch_crashes(void)
{
#ifndef SANITIZED /* a sanitizer's own report says more */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        signal(faults[i], report_crash);
#else
    (void)report_crash;
#endif
}

/* Blocks from `bytes` on are mapped, and so need no clearing; the heap grows in steps of that size.
 * Left to itself, glibc serves LMDB's tables of handles from the heap and clears them, and grows
 * and trims the heap in small steps throughout a load. */
static void tune_allocator(int bytes)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, bytes);
    mallopt(M_TOP_PAD, bytes);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
#else
    (void)bytes;
#endif
}

static const char *environment(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* Explains the commands whose name starts with the word, such as the three of "route". */
static bool help_group(const char *word)
{
    size_t size = strlen(word);
    bool any = false;
    for (const command *cmd = commands; cmd->name; cmd++) {
        if (strncmp(cmd->name, word, size) == 0 && cmd->name[size] == ' ') {
            phrase usage = help_usage(cmd);
            printf("%s %s\n         %s\n", any ? "      " : "Usage:", usage.text, cmd->summary);
            any = true;
        }
    }
    if (any)
        printf("\n'dwctl help %s COMMAND' explains one, with an example.\n", word);
    return any;
}

dw_status cmd_help(call *c, dw_error *err)
{
    if (c->count == 0) {
        help_overview(stdout);
        return DW_OK;
    }
    if (c->count == 1 && help_group(c->arguments[0]))
        return DW_OK;
    const command *cmd = NULL;
    dw_status status = command_find(c->arguments, c->count, &cmd, err);
    if (status == DW_OK)
        help_command(stdout, cmd);
    return status;
}

static dw_status run_command(call *c, dw_error *err)
{
    c->folder =
        call_has(c, OPT_STORE) ? call_text(c, OPT_STORE) : environment("DW_STORE", "warehouse");
    c->library.mask_key = environment("DW_MASK_KEY", NULL);
    catch_crashes();

    dw_status status = DW_OK;
    tune_allocator(32 << 10); /* opening a store makes tables that stay almost untouched */
    if (!c->command->storeless)
        status = dw_open(c->folder, &c->library, &c->store, err);
    tune_allocator(1 << 20);
    if (status == DW_OK)
        status = c->command->run(c, err);

    /* A command that fails may still have a report, and its own failure is the one to tell. */
    dw_error second;
    dw_status printed = print_rows(c, status == DW_OK ? err : &second);
#ifdef SANITIZED /* so that a leak stands out */
    dw_close(c->store);
#else
    dw_close_at_exit(c->store);
#endif
    progress_erase();
    return status == DW_OK ? printed : status;
}

static dw_status run(call *c, dw_error *err)
{
    if (call_has(c, OPT_HELP))
        return cmd_help(c, err);
    if (call_has(c, OPT_VERSION)) {
        printf("dwctl %s (store format %d)\n", dw_version(), DW_FORMAT_VERSION);
        return DW_OK;
    }
    if (!c->command) {
        help_overview(stderr);
        return fail(err, DW_USAGE, "give a command");
    }
    return run_command(c, err);
}

int main(int argc, char **argv)
{
    /* A closed pipe and a file-size limit are then errors, after which the store is closed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    call c = {0};
    dw_error err = {0};
    use_dwctl_wording();
    message_callbacks(&c.library);
    dw_status status = streams_reserve(&err);
    if (status == DW_OK)
        status = call_parse(&c, argc, argv, &err);
    bool misspoken = status == DW_USAGE;
    if (status == DW_OK)
        status = run(&c, &err);
    if (status == DW_OK)
        status = print_finish(&err);

    if (status != DW_OK)
        say("%s", err.message);
    if (misspoken)
        say("see 'dwctl help%s%s'", c.command ? " " : "", c.command ? c.command->name : "");
    call_free(&c);
    return (int)status;
}
