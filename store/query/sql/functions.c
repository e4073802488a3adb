/* The functions that SQLite lacks, and a sum that does not round. */
#include "query/sql/functions.h"

#include <math.h>

void function_check(sqlite3_context *context)
{
    const struct session *session = sqlite3_user_data(context);
    if (failed(session->err))
        sqlite3_result_error_code(context, SQLITE_ERROR);
}

static void call_nvl(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    sqlite3_result_value(context, arguments[sqlite3_value_type(arguments[0]) == SQLITE_NULL]);
}

static void return_digest(sqlite3_context *context, enum mask mask, sqlite3_value *argument)
{
    const struct session *session = sqlite3_user_data(context);
    if (sqlite3_value_type(argument) == SQLITE_NULL)
        return;
    const unsigned char *text = sqlite3_value_text(argument);
    if (!text) {
        sqlite3_result_error_nomem(context);
        return;
    }
    struct masker masker = session->txn->store->masker;
    uint8_t digest[MASK_BYTES_MAX];
    char hex[2 * MASK_BYTES_MAX];
    struct bytes clear = bytes_of(text, (size_t)sqlite3_value_bytes(argument));
    char *end = hex_print(hex, bytes_of(digest, mask_digest(&masker, mask, clear, digest)));
    sqlite3_result_text(context, hex, (int)(end - hex), SQLITE_TRANSIENT);
}

static void call_md5(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    return_digest(context, MASK_MD5, arguments[0]);
}

/* With the arguments swapped, `path` is a clear value: only names that exist are quoted. */
static const struct column *find_masked(struct session *session, const char *path)
{
    const struct column *found = NULL;
    SCHEMA_EACH (relation, session->txn->schema) {
        size_t size = strlen(relation->name);
        if (path && strncmp(path, relation->name, size) == 0 && path[size] == '.')
            found = relation_column(relation, path + size + 1);
    }
    if (!found)
        err_set(session->err, DW_USAGE,
                "mask('source.column', value): the first argument names no column");
    else if (found->type.mask == MASK_NONE)
        err_set(session->err, DW_USAGE, "mask(): the column '%s' has no mask", path);
    else if (found->type.mask == MASK_HMAC_SHA256)
        txn_check_secret(session->txn, false);
    return failed(session->err) ? NULL : found;
}

static void call_mask(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct column *column = sqlite3_get_auxdata(context, 0);
    if (!column) {
        const char *path = (const char *)sqlite3_value_text(arguments[0]);
        column = find_masked(sqlite3_user_data(context), path);
        sqlite3_set_auxdata(context, 0, (void *)column, NULL);
    }
    if (column)
        return_digest(context, column->type.mask, arguments[1]);
    function_check(context);
}

/* ---- sum, total and avg ---- */

/* Integers and decimals are added exactly, other doubles beside them. SQLite aligns this to 8 bytes
 * only, so the exact part is copied in and out. */
struct sum {
    uint8_t exact[sizeof(struct decimal)];
    double rest;
    int64_t values, reals, inexact;
};

static struct decimal exact_part(const struct sum *sum)
{
    struct decimal part;
    memcpy(&part, sum->exact, sizeof part);
    return part;
}

static void sum_change(sqlite3_context *context, sqlite3_value *argument, int sign)
{
    struct session *session = sqlite3_user_data(context);
    struct sum *sum = sqlite3_aggregate_context(context, sizeof *sum);
    int type = sqlite3_value_numeric_type(argument);
    if (!sum)
        err_memory(session->err);
    if (!sum || type == SQLITE_NULL) {
        function_check(context);
        return;
    }
    struct decimal more = {sqlite3_value_int64(argument), 0}, total = exact_part(sum);
    double real = sqlite3_value_double(argument);
    sum->values += sign;
    sum->reals += type == SQLITE_INTEGER ? 0 : sign;
    if (type == SQLITE_INTEGER || exact_decimal(&session->exact, real, &more)) {
        more.units *= sign;
        if (!decimal_add(&total, more))
            err_set(session->err, DW_USAGE, "a sum has more than 38 digits, and cannot be exact");
        memcpy(sum->exact, &total, sizeof total);
    } else {
        sum->inexact += sign;
        sum->rest = sum->inexact ? sum->rest + sign * real : 0;
    }
    function_check(context);
}

static void sum_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    sum_change(context, arguments[0], 1);
}

static void sum_inverse(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    sum_change(context, arguments[0], -1);
}

/* The sum, divided by `count`, in floating point. */
static double sum_rounded(const struct sum *sum, int64_t count)
{
    struct decimal part = exact_part(sum);
    long double total = (long double)part.units / powl(10, part.scale) + sum->rest;
    return (double)(total / (long double)count);
}

static void sum_value(sqlite3_context *context)
{
    struct session *session = sqlite3_user_data(context);
    const struct sum *sum = sqlite3_aggregate_context(context, 0);
    if (!sum || !sum->values)
        return;
    struct decimal total = exact_part(sum);
    for (; total.scale && !sum->reals; total.scale--)
        total.units /= 10; /* the last decimal has left the window */
    if (sum->inexact || (sum->reals && !session->exact.used))
        sqlite3_result_double(context, sum_rounded(sum, 1));
    else if (!sum->reals && total.units == (int64_t)total.units)
        sqlite3_result_int64(context, (int64_t)total.units);
    else
        sqlite3_result_double(context, exact_real(&session->exact, total));
    function_check(context);
}

static void total_value(sqlite3_context *context)
{
    const struct sum *sum = sqlite3_aggregate_context(context, 0);
    sqlite3_result_double(context, sum ? sum_rounded(sum, 1) : 0);
}

static void avg_value(sqlite3_context *context)
{
    const struct sum *sum = sqlite3_aggregate_context(context, 0);
    if (sum && sum->values)
        sqlite3_result_double(context, sum_rounded(sum, sum->values));
}

int functions_register(struct session *session)
{
    static const struct {
        const char *name;
        int count;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
    } scalars[] = {{"nvl", 2, call_nvl}, {"md5", 1, call_md5}, {"mask", 2, call_mask}};
    static const struct {
        const char *name;
        void (*value)(sqlite3_context *);
    } sums[] = {{"sum", sum_value}, {"total", total_value}, {"avg", avg_value}};

    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    int code = regexp_register(session);
    if (code == SQLITE_OK)
        code = statistics_register(session);
    if (code == SQLITE_OK)
        code = series_register(session);
    if (code == SQLITE_OK)
        code = quick_register(session);
    for (size_t i = 0; i < COUNT_OF(scalars) && code == SQLITE_OK; i++)
        code = sqlite3_create_function(session->db, scalars[i].name, scalars[i].count, flags,
                                       session, scalars[i].call, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(sums) && code == SQLITE_OK; i++)
        code =
            sqlite3_create_window_function(session->db, sums[i].name, 1, flags, session, sum_step,
                                           sums[i].value, sums[i].value, sum_inverse, NULL);
    return code;
}
