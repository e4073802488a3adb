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

/* Returns only if it fails. */
static dw_status become_daemon(const char *self, char **argv, dw_error *err)
{
    char beside[PATH_MAX + sizeof "dwsched"];
    char installed[] = LIBEXEC "/dwsched";
    snprintf(beside, sizeof beside, "%.*sdwsched", (int)(basename(self) - self), self);
    argv[0] = access(beside, F_OK) == 0 ? beside : installed;
    execv(argv[0], argv);
    fail(err, DW_STORE, "cannot start the daemon, %s: %s", argv[0], strerror(errno));
    argv[0] = NULL;
    return DW_STORE;
}

dw_status cmd_serve(call *c, dw_error *err)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return fail(err, DW_STORE, "cannot find this program by /proc/self/exe: %s",
                    strerror(errno));
    size_t slots = c->setting_count + 4; /* with the program, the store, dwctl and NULL */
    char **argv = calloc(slots, sizeof *argv);
    dw_status status = argv && arguments_fill(c, self, argv) ? become_daemon(self, argv, err)
                                                             : fail(err, DW_STORE, "out of memory");
    for (size_t i = 0; argv && i < slots; i++)
        free(argv[i]);
    free(argv);
    return status;
}
