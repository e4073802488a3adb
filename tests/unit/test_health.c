/* /healthz joins the store's troubles with the monitor's, while another thread stores those. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* the daemon has its own */

#include "http/routes.h"

static const char DEFINITION[] =
    "{\"timezone\": \"UTC\", \"sources\": {\"s\": {\"from\": \"t\", \"key\": [\"id\"],"
    " \"columns\": {\"id\": \"int\"}}}}";

static char folder[] = "/tmp/dwctl-health-XXXXXX";
static struct site site;

/* The linker puts the second in the place of dw_check. */
__typeof__(dw_check) __real_dw_check, __wrap_dw_check;

dw_status __wrap_dw_check(dw_store *store, int64_t max_lag_seconds, dw_rows **rows, dw_error *err)
{
    dw_status status = __real_dw_check(store, max_lag_seconds, rows, err);
    monitor_store(site.monitor, store);
    return status;
}

static int open_site(void **state)
{
    (void)state;
    dw_error err;
    return !mkdtemp(folder) || dw_init(folder, DEFINITION, strlen(DEFINITION), NULL, &err) ||
           dw_open(folder, NULL, &site.store, &err) || !(site.monitor = monitor_new());
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int close_site(void **state)
{
    (void)state;
    monitor_free(site.monitor);
    dw_close(site.store);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void expect_troubles(const char *expected)
{
    char text[256] = "";
    dw_error err;
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_true(print_troubles(&site, out, &err));
    fclose(out);
    assert_string_equal(text, expected);
}

static void a_trouble_that_is_stored_just_after_the_store_was_read_is_shown(void **state)
{
    (void)state;
    expect_troubles("");
    monitor_trouble(site.monitor, "cdc", "no such file");
    expect_troubles("cdc: no such file\n");
    expect_troubles("the input cdc has stopped: no such file\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trouble_that_is_stored_just_after_the_store_was_read_is_shown),
    };
    return cmocka_run_group_tests(tests, open_site, close_site);
}
