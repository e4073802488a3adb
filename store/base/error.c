/* A dw_error cannot grow, so its cause is kept in the last byte of `message`, past the text. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAUSE_AT = sizeof((dw_error *)NULL)->message - 1, TEXT_BYTES = CAUSE_AT };

dw_cause dw_error_cause(const dw_error *err)
{
    return err->code == DW_STORE ? (dw_cause)err->message[CAUSE_AT] : DW_CAUSE_NONE;
}

__attribute__((format(printf, 4, 0))) static void set(dw_error *err, dw_status code, dw_cause cause,
                                                      const char *format, va_list args)
{
    vsnprintf(err->message, TEXT_BYTES, format, args);
    err->message[CAUSE_AT] = (char)cause;
    err->code = code;
}

/* Ends the message with ": reason". */
static void add_reason(dw_error *err, const char *reason)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, TEXT_BYTES - used, ": %.1000s", reason);
}

bool err_set(dw_error *err, dw_status code, const char *format, ...)
{
    if (failed(err))
        return false;
    va_list args;
    va_start(args, format);
    set(err, code, DW_CAUSE_NONE, format, args);
    va_end(args);
    return false;
}

bool err_store(dw_error *err, dw_cause cause, const char *format, ...)
{
    if (failed(err))
        return false;
    va_list args;
    va_start(args, format);
    set(err, DW_STORE, cause, format, args);
    va_end(args);
    return false;
}

bool err_damage(dw_error *err, const char *format, ...)
{
    if (failed(err))
        return false;
    va_list args;
    va_start(args, format);
    set(err, DW_STORE, DW_CAUSE_DAMAGE, format, args);
    va_end(args);
    return false;
}

bool err_system(dw_error *err, int errnum, const char *format, ...)
{
    if (failed(err))
        return false;
    char text[128]; /* EAGAIN is how the system refuses a thread */
    va_list args;
    va_start(args, format);
    set(err, DW_STORE, errnum == ENOMEM || errnum == EAGAIN ? DW_CAUSE_MEMORY : DW_CAUSE_IO, format,
        args);
    va_end(args);
    add_reason(err, strerror_r(errnum, text, sizeof text));
    return false;
}

bool err_memory(dw_error *err)
{
    return err_store(err, DW_CAUSE_MEMORY, "out of memory");
}

bool err_copy(dw_error *err, const dw_error *from)
{
    if (failed(from) && !failed(err))
        *err = *from;
    return !failed(from);
}

void err_recast(dw_error *err, dw_cause cause)
{
    if (failed(err) && err->code != DW_STORE) {
        err->code = DW_STORE;
        err->message[CAUSE_AT] = (char)cause;
    }
}

void err_wrap(dw_error *err, const char *format, ...)
{
    if (!failed(err))
        return;
    dw_error inner = *err;
    va_list args;
    va_start(args, format);
    set(err, inner.code, dw_error_cause(&inner), format, args);
    va_end(args);
    add_reason(err, inner.message);
}

static const dw_wording *program_wording;
static size_t program_wording_count;

void dw_set_wording(const dw_wording *wording, size_t count)
{
    program_wording = wording;
    program_wording_count = count;
}

const char *worded(const char *phrase)
{
    for (size_t i = 0; i < program_wording_count; i++)
        if (strcmp(program_wording[i].phrase, phrase) == 0)
            return program_wording[i].ours;
    return phrase;
}

void *alloc(dw_error *err, size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        err_memory(err);
    return memory;
}
