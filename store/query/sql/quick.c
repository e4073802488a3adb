/* Quicker forms of SQLite's own functions that reports call for every row. The results are the
 * same. */
#include "base/day.h"
#include "query/sql/functions.h"

/* The argument as text. sqlite3_value_text would copy a stored one, to put a NUL after it. */
static struct bytes text_of(sqlite3_value *argument, dw_error *err)
{
    const void *text = sqlite3_value_blob(argument);
    size_t size = (size_t)sqlite3_value_bytes(argument);
    if (size && !text)
        err_memory(err);
    return text ? bytes_of(text, size) : bytes_text("");
}

/* ---- date ---- */

/* Whether the text is a day and a time of it, as a timestamp is printed. SQLite may round up the
 * fraction of a 59th second. */
static bool is_plain_time(struct bytes text)
{
    static const char least[] = " 00:00:00.000000", most[] = " 29:59:59.999999";
    enum { DAY_SIZE = DW_DAY_TEXT_BYTES - 1, WHOLE_SIZE = DAY_SIZE + 9, FRACTION_SIZE = 7 };
    if (text.size != DAY_SIZE && text.size != WHOLE_SIZE && text.size != WHOLE_SIZE + FRACTION_SIZE)
        return false;
    const char *clock = (const char *)text.data + DAY_SIZE;
    for (size_t i = 0; i < text.size - DAY_SIZE; i++)
        if (clock[i] < least[i] || clock[i] > most[i])
            return false;
    dw_day day = day_of_text(bytes_of(text.data, DAY_SIZE));
    return day != DW_DAY_NONE && day != DW_DAY_OPEN &&
           (text.size == DAY_SIZE || memcmp(clock, " 24", 3) < 0) &&
           (text.size <= WHOLE_SIZE || memcmp(clock + 7, "59", 2) != 0);
}

/* SQLite's own date(x) is out of reach once ours has its name, so this cuts datetime(x) short. */
static void return_any_date(sqlite3_context *context, sqlite3_value *argument)
{
    struct session *session = sqlite3_user_data(context);
    int code = session->any_date
                   ? SQLITE_OK
                   : sqlite3_prepare_v2(session->db, "SELECT substr(datetime(?), -9, -11)", -1,
                                        &session->any_date, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_bind_value(session->any_date, 1, argument);
    if (code == SQLITE_OK)
        code = sqlite3_step(session->any_date);
    if (code == SQLITE_ROW)
        sqlite3_result_value(context, sqlite3_column_value(session->any_date, 0));
    else
        session_fail(session, code);
    sqlite3_reset(session->any_date);
    function_check(context);
}

/* SQLite would parse the time, and print its day anew. */
static void call_date(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct session *session = sqlite3_user_data(context);
    int type = sqlite3_value_type(arguments[0]);
    struct bytes text = type == SQLITE_TEXT ? text_of(arguments[0], session->err) : bytes_text("");
    if (is_plain_time(text))
        sqlite3_result_text(context, (const char *)text.data, DW_DAY_TEXT_BYTES - 1,
                            SQLITE_TRANSIENT);
    else if (type != SQLITE_NULL)
        return_any_date(context, arguments[0]);
}

/* ---- lower and upper, of ASCII letters ---- */

/* SQLite would allocate memory for each result, however short. */
static void change_case(sqlite3_context *context, sqlite3_value *argument, uint8_t first_letter)
{
    const struct session *session = sqlite3_user_data(context);
    if (sqlite3_value_type(argument) == SQLITE_NULL)
        return;
    struct bytes text = text_of(argument, session->err);
    uint8_t room[256];
    uint8_t *changed = text.size <= sizeof room ? room : sqlite3_malloc64(text.size);
    if (!changed) {
        sqlite3_result_error_nomem(context);
        return;
    }
    for (size_t i = 0; i < text.size; i++)
        changed[i] = text.data[i] ^ ((uint8_t)(text.data[i] - first_letter) < 26 ? 'a' - 'A' : 0);
    sqlite3_result_text(context, (char *)changed, (int)text.size,
                        changed == room ? SQLITE_TRANSIENT : sqlite3_free);
}

static void call_lower(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    change_case(context, arguments[0], 'A');
}

static void call_upper(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    change_case(context, arguments[0], 'a');
}

int quick_register(struct session *session)
{
    static const struct {
        const char *name;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
    } functions[] = {{"date", call_date}, {"lower", call_lower}, {"upper", call_upper}};
    int code = SQLITE_OK;
    for (size_t i = 0; i < COUNT_OF(functions) && code == SQLITE_OK; i++)
        code = sqlite3_create_function(session->db, functions[i].name, 1,
                                       SQLITE_UTF8 | SQLITE_DETERMINISTIC, session,
                                       functions[i].call, NULL, NULL);
    return code;
}
