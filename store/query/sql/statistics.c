/* median and stddev. A long double holds any 64-bit integer, and any double, exactly. */
#include <math.h>
#include <stdlib.h>

#include "query/sql/functions.h"

static long double number_of(sqlite3_value *argument, int type)
{
    return type == SQLITE_INTEGER ? (long double)sqlite3_value_int64(argument)
                                  : sqlite3_value_double(argument);
}

struct sample {
    struct buf values; /* long double */
    bool has_real;
};

static void median_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct session *session = sqlite3_user_data(context);
    int type = sqlite3_value_numeric_type(arguments[0]);
    struct sample *sample = sqlite3_aggregate_context(context, sizeof *sample);
    if (!sample) {
        err_memory(session->err);
    } else if (type != SQLITE_NULL) {
        long double value = number_of(arguments[0], type);
        sample->values.err = session->err;
        sample->has_real |= type != SQLITE_INTEGER;
        buf_add(&sample->values, &value, sizeof value);
    }
    function_check(context);
}

static int by_size(const void *left, const void *right)
{
    long double a = *(const long double *)left, b = *(const long double *)right;
    return (a > b) - (a < b);
}

static void median_final(sqlite3_context *context)
{
    struct sample *sample = sqlite3_aggregate_context(context, 0);
    if (!sample || !sample->values.size)
        return;
    long double *values = BUF_ITEMS(&sample->values, long double);
    size_t count = BUF_COUNT(&sample->values, long double);
    qsort(values, count, sizeof *values, by_size);
    long double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    /* As a double, so that dividing it is never an integer division; unless that loses digits. */
    if (!sample->has_real && (double)median != median && median == floorl(median))
        sqlite3_result_int64(context, (int64_t)median);
    else
        sqlite3_result_double(context, (double)median);
    buf_free(&sample->values);
}

/* Welford's method. SQLite aligns this to 8 bytes only, so it is copied in and out. */
struct spread {
    long double count, mean, squares;
};

static void stddev_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    struct spread spread;
    int type = sqlite3_value_numeric_type(arguments[0]);
    void *memory = sqlite3_aggregate_context(context, sizeof spread);
    if (!memory)
        sqlite3_result_error_nomem(context);
    if (!memory || type == SQLITE_NULL)
        return;
    memcpy(&spread, memory, sizeof spread);
    long double value = number_of(arguments[0], type), distance = value - spread.mean;
    spread.mean += distance / ++spread.count;
    spread.squares += distance * (value - spread.mean);
    memcpy(memory, &spread, sizeof spread);
}

static void stddev_final(sqlite3_context *context)
{
    struct spread spread = {0};
    const void *memory = sqlite3_aggregate_context(context, 0);
    if (memory)
        memcpy(&spread, memory, sizeof spread);
    if (spread.count > 1)
        sqlite3_result_double(context, (double)sqrtl(spread.squares / (spread.count - 1)));
}

int statistics_register(struct session *session)
{
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    int code = sqlite3_create_function(session->db, "median", 1, flags, session, NULL, median_step,
                                       median_final);
    if (code == SQLITE_OK)
        code = sqlite3_create_function(session->db, "stddev", 1, flags, session, NULL, stddev_step,
                                       stddev_final);
    return code;
}
