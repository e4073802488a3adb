/* All of the daemon's inputs, as the loop's thread sees them. None of these calls waits for the
 * store's write lock, but for inputs_close. */
#ifndef SCHED_INPUT_INPUTS_H
#define SCHED_INPUT_INPUTS_H

#include "monitor.h"
#include "options.h"

#include <uv.h>

struct inputs;

/* Opens the inputs and starts their threads. These send `wake`, which must outlive them, when an
 * input has caught up and when all have ended. */
struct inputs *inputs_start(const struct options *options, dw_store *store, struct monitor *monitor,
                            uv_async_t *wake, dw_error *err);

/* Asks that all that the inputs hold at this moment be committed; and whether it has been. */
void inputs_catch_up(struct inputs *inputs);
bool inputs_caught_up(const struct inputs *inputs);

/* Asks them to commit what they have read and end; and whether they have. */
void inputs_stop(struct inputs *inputs);
bool inputs_ended(const struct inputs *inputs);

/* Stops them, waits and frees them. False if a last commit failed. Accepts NULL. */
bool inputs_close(struct inputs *inputs);

#endif
