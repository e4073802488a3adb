/* The output writer, on rows made here. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/day.h"
#include "row/rows.h"

#define TEXT(s) ((dw_value){.type = DW_TEXT, .text = (s), .size = sizeof(s) - 1})
#define TYPED(t, s) ((dw_value){.type = (t), .text = (s), .size = sizeof(s) - 1})
#define WHOLE(t, n) ((dw_value){.type = (t), .integer = (n)})
#define REAL(x) ((dw_value){.type = DW_FLOAT, .real = (x)})
#define NONE ((dw_value){.type = DW_NULL})
#define AS(...) ((dw_output){.format = DW_FORMAT_##__VA_ARGS__})

struct sink {
    struct buf text;
    dw_error err;
    pthread_t thread;
    size_t largest;  /* piece */
    size_t capacity; /* if not 0, the disk is full from here on */
    bool other_thread;
};

static int sink_write(void *context, const char *bytes, size_t size)
{
    struct sink *sink = context;
    sink->other_thread |= !pthread_equal(sink->thread, pthread_self());
    if (sink->capacity && sink->text.size + size > sink->capacity)
        return ENOSPC;
    sink->largest = size > sink->largest ? size : sink->largest;
    buf_add(&sink->text, bytes, size);
    return 0;
}

static dw_status write_to(struct sink *sink, dw_rows *rows, dw_output output, dw_error *err)
{
    sink->text.err = &sink->err;
    sink->thread = pthread_self();
    output.write = sink_write;
    output.context = sink;
    dw_status status = dw_rows_write(rows, &output, err);
    assert_false(sink->other_thread);
    return status;
}

static void expect_named(const char *const names[2], dw_output output, const char *want,
                         const dw_value *values, size_t count)
{
    dw_error err = {0};
    struct list *list = list_new(names, 2, &err);
    for (size_t i = 0; i < count; i++)
        list_value(list, &values[i]);
    dw_rows *rows;
    assert_int_equal(list_deliver(list, &rows, &err), DW_OK);
    struct sink sink = {0};
    assert_int_equal(write_to(&sink, rows, output, &err), DW_OK);
    assert_string_equal(buf_string(&sink.text), want);
    buf_free(&sink.text);
    dw_rows_close(rows);
}

static const char *const AB[] = {"a", "b"};

/* Rows of the two columns a and b. */
#define EXPECT(output, want, ...)                                                                  \
    expect_named(AB, output, want, (dw_value[]){__VA_ARGS__},                                      \
                 sizeof((dw_value[]){__VA_ARGS__}) / sizeof(dw_value))

static void json_keeps_every_digit_and_quotes_dates(void **state)
{
    (void)state;
    EXPECT(AS(JSONL),
           "{\"a\":-9223372036854775808,\"b\":16.20}\n"
           "{\"a\":\"1970-01-01\",\"b\":\"1970-01-01 00:00:01.000005\"}\n"
           "{\"a\":true,\"b\":[1,{\"x\":1.50}]}\n"
           "{\"a\":null,\"b\":\"\\\"\\\\\\n\\u0000\"}\n"
           "{\"a\":0.1,\"b\":-9e999}\n",
           WHOLE(DW_INT, INT64_MIN), TYPED(DW_DECIMAL, "16.20"), WHOLE(DW_DATE, DAY_1970),
           WHOLE(DW_TIMESTAMP, SECOND + 5), WHOLE(DW_BOOL, 1), TYPED(DW_JSON, "[1,{\"x\":1.50}]"),
           NONE, TEXT("\"\\\n\0"), REAL(0.1), REAL(-INFINITY));
    EXPECT(AS(JSON), "[{\"a\":null,\"b\":\"\"},\n{\"a\":\"x\",\"b\":null}]\n", NONE, TEXT(""),
           TEXT("x"), REAL(NAN));
}

static void no_rows_give_only_the_frame(void **state)
{
    (void)state;
    expect_named(AB, AS(JSONL), "", NULL, 0);
    expect_named(AB, AS(HIVE), "", NULL, 0);
    expect_named(AB, AS(JSON), "[]\n", NULL, 0);
    expect_named(AB, AS(CSV), "a,b\n", NULL, 0);
    expect_named(AB, AS(TSV), "a\tb\n", NULL, 0);
    expect_named(AB, AS(TABLE), "a  b\n-  -\n", NULL, 0);
}

static void null_is_told_from_any_text(void **state)
{
    (void)state;
#define VALUES NONE, TEXT(""), TEXT("NULL"), TEXT("\\N")
    EXPECT(AS(CSV), "a,b\n,\"\"\nNULL,\\N\n", VALUES);
    EXPECT(AS(TSV), "a\tb\n\\N\t\nNUL\\L\t\\\\N\n", VALUES);
    EXPECT(AS(HIVE), "\\N\1\nNULL\1\\\\N\n", VALUES);
    EXPECT(AS(TABLE), "a       b\n------  --\nNULL\n\"NULL\"  \\N\n", VALUES);
#undef VALUES
}

static void separators_and_line_breaks_stay_in_their_field(void **state)
{
    (void)state;
#define VALUES TEXT("x,\"y\""), TEXT("\t\r\n\1"), TYPED(DW_JSON, "[1,2]"), TEXT(" ; ")
    EXPECT(AS(CSV), "a,b\n\"x,\"\"y\"\"\",\"\t\r\n\1\"\n\"[1,2]\", ; \n", VALUES);
    EXPECT(AS(TSV), "a\tb\nx,\"y\"\t\\t\\r\\n\1\n[1,2]\t ; \n", VALUES);
    EXPECT(AS(HIVE), "x,\"y\"\1\t\\r\\n\\\1\n[1,2]\1 ; \n", VALUES);
#undef VALUES
}

static void names_are_escaped_as_values_are(void **state)
{
    (void)state;
    const char *const names[] = {"=f(a,\"b\")", "\033[2J"};
    dw_value row[] = {NONE, NONE};
    expect_named(names, AS(CSV, .terminal = true, .spreadsheet = true),
                 "\"'=f(a,\"\"b\"\")\",\\x1b[2J\n", NULL, 0);
    expect_named(names, AS(JSONL), "{\"=f(a,\\\"b\\\")\":null,\"\\u001b[2J\":null}\n", row, 2);
}

static void the_open_end_replaces_dates_and_no_text(void **state)
{
    (void)state;
#define VALUES WHOLE(DW_DATE, DW_DAY_OPEN), TEXT("9999-99-99")
    EXPECT(AS(CSV), "a,b\n9999-99-99,9999-99-99\n", VALUES);
    EXPECT(AS(CSV, .open_end = DAY_LAST), "a,b\n9999-12-31,9999-99-99\n", VALUES);
    EXPECT(AS(JSONL, .open_end = DAY_LAST), "{\"a\":\"9999-12-31\",\"b\":\"9999-99-99\"}\n",
           VALUES);
    EXPECT(AS(TABLE, .open_end = DAY_LAST),
           "a           b\n----------  ----------\n9999-12-31  9999-99-99\n", VALUES);
#undef VALUES
}

static void a_spreadsheet_computes_no_text(void **state)
{
    (void)state;
#define VALUES                                                                                     \
    TEXT("=1+1"), WHOLE(DW_INT, -1), TEXT(" @x"), TYPED(DW_DECIMAL, "-1.50"), TEXT("a;=1"),        \
        TEXT("\"=1\"")
    EXPECT(AS(CSV, .spreadsheet = true),
           "a,b\n\"'=1+1\",-1\n\"' @x\",-1.50\n\"a;=1\",\"\"\"=1\"\"\"\n", VALUES);
    EXPECT(AS(TSV, .spreadsheet = true), "a\tb\n'=1+1\t-1\n' @x\t-1.50\na;=1\t'\"=1\"\n", VALUES);
#undef VALUES
    EXPECT(AS(CSV), "a,b\n=1+1,-x\n", TEXT("=1+1"), TEXT("-x"));
}

static void no_control_character_reaches_a_terminal(void **state)
{
    (void)state;
#define VALUES TEXT("\033\x7f\xc2\x9b\n\0"), TYPED(DW_JSON, "[\"\xc2\x9d\x9b\"]")
    EXPECT(AS(CSV, .terminal = true),
           "a,b\n\"\\x1b\\x7f\\u009b\\n\\x00\",\"[\"\"\\u009d\\x9b\"\"]\"\n", VALUES);
    EXPECT(AS(TSV, .terminal = true), "a\tb\n\\x1b\\x7f\\u009b\\n\\0\t[\"\\u009d\\x9b\"]\n",
           VALUES);
    EXPECT(AS(JSONL, .terminal = true),
           "{\"a\":\"\\u001b\\u007f\\u009b\\n\\u0000\",\"b\":[\"\\u009d\\ufffd\"]}\n", VALUES);
    EXPECT(AS(TABLE),
           "a                     b\n--------------------  --------------\n"
           "\\x1b\\x7f\\u009b\\n\\x00  [\"\\u009d\\x9b\"]\n",
           VALUES);
#undef VALUES
}

static void a_table_lines_up_wide_text_in_the_c_locale(void **state)
{
    (void)state;
    EXPECT(AS(TABLE),
           "a          b\n"
           "------  ----\n"
           "顾瑞凡     7\n"
           "🙂      NULL\n"
           "e\u0301       1.50\n",
           TEXT("顾瑞凡"), WHOLE(DW_INT, 7), TEXT("🙂"), NONE, TEXT("e\u0301"),
           TYPED(DW_DECIMAL, "1.50"));
    assert_string_equal(setlocale(LC_ALL, NULL), "C");
    assert_ptr_equal(uselocale((locale_t)0), LC_GLOBAL_LOCALE);
}

/* ---- Many rows: row n is n, and `padding` bytes of text ---- */

struct counting {
    dw_rows rows;
    dw_value values[2];
    size_t next, count, damaged_at;
    struct bytes padding;
};

static size_t counting_take(dw_rows *rows, void *references, size_t count)
{
    struct counting *counting = (struct counting *)rows;
    size_t taken = 0;
    for (; taken < count && counting->next < counting->count; taken++)
        ((size_t *)references)[taken] = counting->next++;
    return taken;
}

static bool counting_expand(const dw_rows *rows, const void *reference, dw_value *values,
                            void *scratch, dw_error *err)
{
    (void)scratch;
    const struct counting *counting = (const struct counting *)rows;
    size_t n = *(const size_t *)reference;
    values[0] = WHOLE(DW_INT, (int64_t)n);
    values[1] = (dw_value){.type = DW_TEXT,
                           .text = (const char *)counting->padding.data,
                           .size = counting->padding.size};
    return n != counting->damaged_at || err_set(err, DW_STORE, "row %zu is damaged", n);
}

static bool counting_next(dw_rows *rows)
{
    size_t n;
    return counting_take(rows, &n, 1) && counting_expand(rows, &n, rows->values, NULL, &rows->err);
}

static dw_rows *counting_init(struct counting *counting, size_t count, const char *padding)
{
    static const struct rows_split SPLIT = {sizeof(size_t), 0, counting_take, counting_expand};
    *counting = (struct counting){
        .rows = {2, AB, counting->values, counting_next, .split = &SPLIT},
        .count = count,
        .damaged_at = SIZE_MAX,
        .padding = bytes_text(padding),
    };
    return &counting->rows;
}

/* Frees the sink, which must hold the first `count` rows as JSON, and then `end`. */
static void expect_counted(struct sink *sink, size_t count, const char *padding, const char *end)
{
    struct buf want = {.err = &sink->err};
    for (size_t i = 0; i < count; i++)
        buf_printf(&want, "%s{\"a\":%zu,\"b\":\"%s\"}", i ? ",\n" : "[", i, padding);
    buf_printf(&want, "%s", end);
    assert_true(bytes_equal(buf_view(&sink->text), buf_view(&want)));
    buf_free(&want);
    buf_free(&sink->text);
}

static void rows_from_several_threads_keep_their_order(void **state)
{
    (void)state;
    const size_t counts[] = {1023, 1024, 1025, 2048, 30000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct counting counting;
        struct sink sink = {0};
        dw_error err;
        dw_rows *rows = counting_init(&counting, counts[i], "x");
        assert_int_equal(write_to(&sink, rows, AS(JSON), &err), DW_OK);
        expect_counted(&sink, counts[i], "x", "]\n");
    }
}

static void large_rows_are_sent_in_bounded_pieces(void **state)
{
    (void)state;
    static char padding[8000];
    memset(padding, 'x', sizeof padding - 1);
    struct counting counting;
    struct sink sink = {0}, table = {0};
    dw_error err;
    assert_int_equal(write_to(&sink, counting_init(&counting, 2500, padding), AS(JSON), &err),
                     DW_OK);
    assert_in_range(sink.largest, 1, 3 << 20);
    expect_counted(&sink, 2500, padding, "]\n");

    assert_int_equal(write_to(&table, counting_init(&counting, 1100, padding), AS(TABLE), &err),
                     DW_OK);
    assert_in_range(table.largest, 1, 1 << 20);
    assert_non_null(strstr(buf_string(&table.text), "x\n1099  x"));
    buf_free(&table.text);
}

static void a_damaged_row_ends_the_output_unclosed(void **state)
{
    (void)state;
    const size_t places[] = {0, 5, 5000};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct counting counting;
        struct sink sink = {0};
        dw_error err;
        dw_rows *rows = counting_init(&counting, 30000, "x");
        counting.damaged_at = places[i];
        assert_int_equal(write_to(&sink, rows, AS(JSON), &err), DW_STORE);
        assert_non_null(strstr(err.message, "is damaged"));
        expect_counted(&sink, places[i], "x", "");
    }
}

static void a_failed_write_stops_the_reading(void **state)
{
    (void)state;
    const dw_output outputs[] = {AS(CSV), AS(TABLE)};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        struct counting counting;
        struct sink sink = {.capacity = 100000};
        dw_error err;
        dw_rows *rows = counting_init(&counting, SIZE_MAX, "x");
        assert_int_equal(write_to(&sink, rows, outputs[i], &err), DW_STORE);
        assert_string_equal(err.message, "cannot write the output: No space left on device");
        assert_in_range(counting.next, 1, 50000);
        buf_free(&sink.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_keeps_every_digit_and_quotes_dates),
        cmocka_unit_test(no_rows_give_only_the_frame),
        cmocka_unit_test(null_is_told_from_any_text),
        cmocka_unit_test(separators_and_line_breaks_stay_in_their_field),
        cmocka_unit_test(names_are_escaped_as_values_are),
        cmocka_unit_test(the_open_end_replaces_dates_and_no_text),
        cmocka_unit_test(a_spreadsheet_computes_no_text),
        cmocka_unit_test(no_control_character_reaches_a_terminal),
        cmocka_unit_test(a_table_lines_up_wide_text_in_the_c_locale),
        cmocka_unit_test(rows_from_several_threads_keep_their_order),
        cmocka_unit_test(large_rows_are_sent_in_bounded_pieces),
        cmocka_unit_test(a_damaged_row_ends_the_output_unclosed),
        cmocka_unit_test(a_failed_write_stops_the_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
