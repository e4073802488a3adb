/* Errors are sticky: an operation has one dw_error, the first failure stays in it, and whatever
 * shares it (buffers, transactions, cursors) does nothing from then on. Code reads straight down
 * and checks once, in each loop and before it trusts a result. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "dwstore.h"

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
/* On a function that runs for every event or row: what it calls is inlined, across files too. */
#define HOT_PATH __attribute__((flatten))
#define COLD_PATH __attribute__((cold, noinline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Every public call starts with this. */
static inline void err_clear(dw_error *err)
{
    err->code = DW_OK;
    err->message[0] = '\0';
}

static inline bool failed(const dw_error *err)
{
    return err->code != DW_OK;
}

/* Each of these keeps an earlier failure, and returns false for the caller to pass on. */
COLD_PATH bool err_set(dw_error *err, dw_status code, const char *format, ...) PRINTF(3);
/* These four fail with DW_STORE and a cause, which err_system takes from the errno. */
COLD_PATH bool err_store(dw_error *err, dw_cause cause, const char *format, ...) PRINTF(3);
COLD_PATH bool err_damage(dw_error *err, const char *format, ...) PRINTF(2);
COLD_PATH bool err_system(dw_error *err, int errnum, const char *format, ...) PRINTF(3);
COLD_PATH bool err_memory(dw_error *err);

bool err_copy(dw_error *err, const dw_error *from); /* true if `from` is no failure */

/* Makes a failure DW_STORE with that cause, unless it is DW_STORE already. */
COLD_PATH void err_recast(dw_error *err, dw_cause cause);

/* Puts "context: " before the message of a failure. */
COLD_PATH void err_wrap(dw_error *err, const char *format, ...) PRINTF(2);

/* Wrap a literal in this if dwctl should name a flag or a command in it, and put dwctl's version in
 * include/dwctl_wording.h. As with gettext, only the literal is replaced, never an argument. */
const char *worded(const char *phrase) __attribute__((format_arg(1)));

/* Zeroed memory for free(), or NULL and a failure. */
void *alloc(dw_error *err, size_t count, size_t size);

#endif
