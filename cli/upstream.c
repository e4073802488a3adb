/* The commands that talk to a database. dwsched has the client libraries, so it does that work, as
 * a child whose messages and progress are shown from here: see sched/input/upstream/command.h. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "dwsync.h"

enum { ARGUMENTS_MAX = 12, LINE_PROGRESS = 1, LINE_FAILURE = 2 };

struct child {
    char *argv[ARGUMENTS_MAX + 1]; /* the program and its command, and then strings to free */
    size_t count;
    bool out_of_memory;
    int output; /* its standard output */
};

static struct child child_new(char *command_name)
{
    return (struct child){.argv[1] = command_name, .count = 2, .output = STDOUT_FILENO};
}

/* Nothing is passed for a NULL value. */
static void pass(struct child *child, const char *name, const char *value)
{
    if (value && asprintf(&child->argv[child->count], "%s=%s", name, value) < 0)
        child->out_of_memory = true;
    else if (value)
        child->count++;
}

static void pass_option(struct child *child, const call *c, option_id id)
{
    if (call_has(c, id))
        pass(child, options[id].name, call_text(c, id) ? call_text(c, id) : "1");
}

/* It ends with this process, however that ends. */
static void become_child(const struct child *child, pid_t parent, int messages)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(messages, STDERR_FILENO) >= 0 && dup2(child->output, STDOUT_FILENO) >= 0)
        execv(child->argv[0], child->argv);
    dprintf(messages, "%ccannot start %s: %s\n", LINE_FAILURE, child->argv[0], strerror(errno));
    _exit(DW_STORE);
}

static void show_line(const call *c, char *line, dw_error *err)
{
    line[strcspn(line, "\n")] = '\0';
    if (*line == LINE_FAILURE) {
        fail(err, DW_STORE, "%s", line + 1);
    } else if (*line != LINE_PROGRESS) {
        say("%s", line);
    } else if (c->library.progress) {
        dw_progress progress = {.done = strtoull(line + 1, &line, 10)};
        progress.total = strtoull(line, &line, 10);
        line += *line == ' ';
        progress.unit = strsep(&line, " ");
        progress.task = line;
        if (line)
            c->library.progress(c->library.context, &progress);
        else
            progress_erase();
    }
}

static dw_status await_child(const call *c, pid_t pid, FILE *messages, dw_error *err)
{
    char *line = NULL;
    fail(err, DW_STORE, "dwsched ended without saying why");
    for (size_t room = 0; getline(&line, &room, messages) > 0;)
        show_line(c, line, err);
    free(line);
    int ending = 0;
    if (waitpid(pid, &ending, 0) < 0)
        return fail(err, DW_STORE, "cannot wait for dwsched: %s", strerror(errno));
    if (WIFSIGNALED(ending))
        return fail(err, DW_STORE, "dwsched was stopped: %s", strsignal(WTERMSIG(ending)));
    return err->code = WEXITSTATUS(ending) < DW_STORE ? (dw_status)WEXITSTATUS(ending) : DW_STORE;
}

static dw_status start_child(const call *c, const struct child *child, dw_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(err, DW_STORE, "cannot make a pipe: %s", strerror(errno));
    FILE *messages = fdopen(ends[0], "r");
    pid_t parent = getpid(), pid = messages ? fork() : -1;
    if (pid == 0)
        become_child(child, parent, ends[1]);
    dw_status status =
        pid < 0 ? fail(err, DW_STORE, "cannot start dwsched: %s", strerror(errno)) : DW_OK;
    close(ends[1]);
    if (status == DW_OK)
        status = await_child(c, pid, messages, err);
    if (messages)
        fclose(messages);
    else
        close(ends[0]);
    return status;
}

/* Frees the arguments. */
static dw_status run_child(const call *c, struct child *child, dw_error *err)
{
    struct programs programs;
    dw_status status =
        child->out_of_memory ? fail(err, DW_STORE, "out of memory") : programs_find(&programs, err);
    child->argv[0] = programs.dwsched;
    child->argv[child->count] = NULL;
    if (status == DW_OK)
        status = start_child(c, child, err);
    child->argv[0] = NULL;
    for (size_t i = 2; i < child->count; i++)
        free(child->argv[i]);
    return status;
}

dw_status cmd_sync(call *c, dw_error *err)
{
    static const option_id passed[] = {OPT_HISTORY, OPT_AGAIN, OPT_DRY_RUN, OPT_DETACH,
                                       OPT_SPREADSHEET};
    struct child child = child_new("sync");
    char format[16];
    snprintf(format, sizeof format, "%d",
             call_has(c, OPT_FORMAT) ? (int)c->option[OPT_FORMAT].number
             : isatty(STDOUT_FILENO) ? DW_FORMAT_TABLE
                                     : DW_FORMAT_JSONL);
    pass(&child, "--store", c->folder);
    pass(&child, "--format", format);
    for (size_t i = 0; i < sizeof passed / sizeof *passed; i++)
        pass_option(&child, c, passed[i]);
    return run_child(c, &child, err);
}

dw_status draft_from_upstream(const call *c, const char *url, bool check, char **definition,
                              dw_error *err)
{
    /* Before it goes on a command line of ours. */
    if (dw_upstream_check_url(url, err) != DW_OK)
        return err->code;
    struct child child = child_new("draft");
    if ((child.output = memfd_create("definition", MFD_CLOEXEC)) < 0)
        return fail(err, DW_STORE, "cannot make a file in memory: %s", strerror(errno));
    pass(&child, "--url", url);
    pass(&child, "--check", check ? "1" : NULL);
    pass_option(&child, c, OPT_TABLES);
    pass_option(&child, c, OPT_MASK);
    pass_option(&child, c, OPT_TIMEZONE);
    dw_status status = run_child(c, &child, err);
    char path[32];
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/self/fd/%d", child.output);
    if (status == DW_OK)
        status = read_whole(path, definition, &size, err);
    close(child.output);
    return status;
}
