/* The daemon's log, its errors, its threads and its two clocks. Any thread may call these. */
#ifndef SCHED_LOG_H
#define SCHED_LOG_H

#include "dwstore.h"

#include <uv.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

/* Writes the time and one line to standard error; control characters are escaped. */
void log_line(const char *format, ...) PRINTF_LIKE(1);

/* Both fill in `err` and return false. */
bool fail(dw_error *err, dw_status code, const char *format, ...) PRINTF_LIKE(3);
bool fail_memory(dw_error *err);

bool start_thread(uv_thread_t *thread, uv_thread_cb run, void *argument, dw_error *err);

/* The wall clock decides what is due; the steady one paces work. */
dw_instant wall_clock(void);
uint64_t steady_ms(void);

#endif
