/* `dwctl serve` becomes dwsched, a program of its own so that no other command pays for loading
 * libuv, Kafka and HTTP. dwsched gets every option as one `--name=value` or `--flag`, already
 * checked. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static bool argument_add(char **argv, size_t *count, const char *name, const char *value)
{
    char *argument = NULL;
    if (asprintf(&argument, "%s%s%s", name, value ? "=" : "", value ? value : "") < 0)
        return false;
    argv[(*count)++] = argument;
    return true;
}

static bool arguments_fill(const call *c, const char *self, char **argv)
{
    size_t count = 1;
    bool ok = argument_add(argv, &count, "--store", c->folder) &&
              argument_add(argv, &count, "--dwctl", self);
    for (const setting *s = c->settings; s < c->settings + c->setting_count; s++)
        for (const option_use *use = c->command->options; ok && use->id; use++)
            if (use->id == s->id)
                ok = argument_add(argv, &count, options[s->id].name, s->text);
    return ok;
}

dw_status programs_find(struct programs *programs, dw_error *err)
{
    const char *self = realpath("/proc/self/exe", programs->dwctl);
    if (!self)
        return fail(err, DW_STORE, "cannot find this program by /proc/self/exe: %s",
                    strerror(errno));
    snprintf(programs->dwsched, sizeof programs->dwsched, "%.*sdwsched",
             (int)(basename(self) - self), self);
    if (access(programs->dwsched, F_OK) != 0)
        snprintf(programs->dwsched, sizeof programs->dwsched, "%s", LIBEXEC "/dwsched");
    return DW_OK;
}

/* Returns only if it fails. */
static dw_status become_daemon(char *dwsched, char **argv, dw_error *err)
{
    argv[0] = dwsched;
    execv(dwsched, argv);
    argv[0] = NULL;
    return fail(err, DW_STORE, "cannot start the daemon, %s: %s", dwsched, strerror(errno));
}

dw_status cmd_serve(call *c, dw_error *err)
{
    struct programs programs;
    if (programs_find(&programs, err) != DW_OK)
        return err->code;
    size_t slots = c->setting_count + 4; /* with the program, the store, dwctl and NULL */
    char **argv = calloc(slots, sizeof *argv);
    dw_status status = argv && arguments_fill(c, programs.dwctl, argv)
                           ? become_daemon(programs.dwsched, argv, err)
                           : fail(err, DW_STORE, "out of memory");
    for (size_t i = 0; argv && i < slots; i++)
        free(argv[i]);
    free(argv);
    return status;
}
