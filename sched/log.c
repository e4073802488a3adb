#include "log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

void log_line(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char shown[2 * sizeof text];
    dw_escape(text, strlen(text), shown, sizeof shown);

    char stamp[32];
    struct tm parts;
    time_t now = (time_t)(wall_clock() / 1000000);
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    fprintf(stderr, "%s %s\n", stamp, shown);
}

bool fail(dw_error *err, dw_status code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->code = code;
    return false;
}

bool fail_memory(dw_error *err)
{
    return fail(err, DW_STORE, "out of memory");
}

bool start_thread(uv_thread_t *thread, uv_thread_cb run, void *argument, dw_error *err)
{
    int status = uv_thread_create(thread, run, argument);
    return status == 0 || fail(err, DW_STORE, "cannot start a thread: %s", uv_strerror(status));
}

dw_instant wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (dw_instant)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

uint64_t steady_ms(void)
{
    return uv_hrtime() / 1000000;
}
