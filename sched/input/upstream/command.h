/* The commands that dwctl leaves to this program, since they talk to a database:
 *
 *   dwsched sync --store=DIR [--history=1] [--again=TABLE] [--dry-run=1] [--detach=NAME] OUTPUT...
 *   dwsched draft --url=URL [--tables=LIST] [--mask=LIST] [--timezone=ZONE] [--check=1]
 *
 * dwctl has checked the options. Rows and the drafted definition go to standard output. Standard
 * error is a pipe to dwctl, which shows it: a line that starts with the byte 1 is progress (done,
 * total, unit and task; with none of them, its end), one with the byte 2 is why the command failed,
 * and any other a notice. */
#ifndef UPSTREAM_COMMAND_H
#define UPSTREAM_COMMAND_H

#include "dwstore.h"

/* Whether the arguments are one of those commands; and running it, which gives the exit status. */
bool is_upstream_command(int argc, char **argv);
int run_upstream_command(char **argv);

/* ---- Between command.c and draft.c ---- */

/* The value of `--name=`, or NULL. */
const char *command_option(char **argv, const char *name);
void command_notice(const char *message);
bool command_draft(char **argv, const dw_options *options, dw_error *err);

#endif
