/* `text REGEXP pattern`, by the C library's extended regular expressions. Those take their idea of
 * a character from the locale, so the thread is put into a UTF-8 one for each call. */
#include <locale.h>
#include <regex.h>
#include <stdlib.h>

#include "query/sql/functions.h"

struct pattern {
    locale_t locale;
    regex_t compiled;
};

static void pattern_free(void *memory)
{
    struct pattern *pattern = memory;
    regfree(&pattern->compiled);
    freelocale(pattern->locale);
    free(pattern);
}

/* The C library would take `\d` for the letter. A back-reference can take exponential time, during
 * which the statement cannot be cancelled. */
static bool check_escapes(const char *text, dw_error *err)
{
    for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (at[1] == 'd' || at[1] == 'D')
            return err_set(err, DW_USAGE, "regexp: there is no \\%c: a digit is [0-9]", at[1]);
        if (at[1] >= '1' && at[1] <= '9')
            return err_set(err, DW_USAGE, "regexp: there are no back-references, such as \\%c",
                           at[1]);
    }
    return true;
}

static struct pattern *pattern_new(const char *text, dw_error *err)
{
    struct pattern *pattern = check_escapes(text, err) ? alloc(err, 1, sizeof *pattern) : NULL;
    if (pattern && !(pattern->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)))
        err_set(err, DW_USAGE, "regexp needs the locale C.UTF-8");
    if (!pattern || !pattern->locale) {
        free(pattern);
        return NULL;
    }
    locale_t usual = uselocale(pattern->locale);
    int code = regcomp(&pattern->compiled, text, REG_EXTENDED | REG_NOSUB);
    uselocale(usual);
    if (code == 0)
        return pattern;
    char cause[128];
    regerror(code, &pattern->compiled, cause, sizeof cause);
    if (code == REG_ESPACE)
        err_memory(err);
    err_set(err, DW_USAGE, "regexp '%.200s': %s", text, cause);
    freelocale(pattern->locale);
    free(pattern);
    return NULL;
}

static void match(sqlite3_context *context, const struct pattern *pattern, sqlite3_value *argument)
{
    const char *text = (const char *)sqlite3_value_text(argument);
    regmatch_t whole = {.rm_eo = sqlite3_value_bytes(argument)}; /* it may hold a NUL */
    locale_t usual = uselocale(pattern->locale);
    int code = text ? regexec(&pattern->compiled, text, 1, &whole, REG_STARTEND) : REG_ESPACE;
    uselocale(usual);
    if (code == REG_ESPACE)
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_int(context, code == 0);
}

static void call_regexp(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct session *session = sqlite3_user_data(context);
    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL ||
        sqlite3_value_type(arguments[1]) == SQLITE_NULL)
        return;
    struct pattern *known = sqlite3_get_auxdata(context, 0), *pattern = known;
    const char *text = (const char *)sqlite3_value_text(arguments[0]);
    if (!text)
        err_memory(session->err);
    else if (!known)
        pattern = pattern_new(text, session->err);
    if (pattern)
        match(context, pattern, arguments[1]);
    if (pattern && !known)
        sqlite3_set_auxdata(context, 0, pattern, pattern_free);
    function_check(context);
}

int regexp_register(struct session *session)
{
    return sqlite3_create_function(session->db, "regexp", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                   session, call_regexp, NULL, NULL);
}
