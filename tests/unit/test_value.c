/* Values from input to cell to text, and keys in the order of their values. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "dwctl_wording.h"
#include "row/key.h"

static struct zone *shanghai, *utc;
static struct masker masker;
static dw_error err;
static struct arena arena = {.err = &err};
static struct value_rules rules;

static int open_zones(void **state)
{
    (void)state;
    masker_init(&masker, "key");
    return zone_open("Asia/Shanghai", &shanghai) || zone_open("UTC", &utc);
}

static int close_zones(void **state)
{
    (void)state;
    zone_close(shanghai);
    zone_close(utc);
    arena_free(&arena);
    return 0;
}

static int reset(void **state)
{
    (void)state;
    rules = (struct value_rules){.zone = shanghai, .masker = &masker, .arena = &arena};
    return 0;
}

static struct type type_of(const char *name)
{
    struct type type = {0};
    assert_true(type_parse(name, &type));
    return type;
}

static struct json node(const char *text, enum json_type type, enum meaning meaning)
{
    return (struct json){
        .text = bytes_text(text), .span = 1, .type = (uint8_t)type, .meaning = (uint8_t)meaning};
}

#define STRING(text) node(text, JSON_STRING, MEANING_NONE)
#define NUMBER(text) node(text, JSON_NUMBER, MEANING_NONE)

static const char *printed(struct type type, const struct cell *cell)
{
    dw_value value;
    struct room rooms[2];
    value_of_cell(&type, cell, &value, &rooms[0]);
    return value.type == DW_NULL ? "NULL" : arena_string(&arena, value_text(&value, &rooms[1]));
}

static struct cell cell_of(struct type type, struct json input)
{
    struct cell cell;
    err_clear(&err);
    if (!value_parse(&type, &input, &rules, &cell, arena_alloc(&arena, 1, sizeof(struct room)),
                     &err))
        fail_msg("%s", err.message);
    return cell;
}

static void reads(struct type type, struct json input, const char *wanted)
{
    struct cell cell = cell_of(type, input);
    assert_string_equal(printed(type, &cell), wanted);
}

static void refuses(struct type type, struct json input, const char *cause)
{
    struct cell cell;
    struct room room;
    err_clear(&err);
    if (value_parse(&type, &input, &rules, &cell, &room, &err))
        fail_msg("%.*s was read as %s", BYTES_ARGS(input.text), printed(type, &cell));
    assert_int_equal(err.code, DW_DATA);
    if (!strstr(err.message, cause))
        fail_msg("%s", err.message);
    err_clear(&err);
}

static void types_are_named_exactly(void **state)
{
    (void)state;
    struct type type = type_of("decimal(16, 2)");
    assert_string_equal(type_name(&type, &(struct room){0}), "decimal(16,2)");
    const char *wrong[] = {"decimal",      "decimal(39,0)", "decimal(2,3)",
                           "decimal(0,0)", "json",          "decimal(4,2)x",
                           "decimal(4",    "Int",           ""};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(type_parse(wrong[i], &type));
}

static void ints_keep_every_digit(void **state)
{
    (void)state;
    struct type type = type_of("int");
    reads(type, NUMBER("9223372036854775807"), "9223372036854775807");
    reads(type, STRING("-9223372036854775808"), "-9223372036854775808");
    reads(type, STRING(" +12.0 "), "12");
    reads(type, STRING("00000000000000000000007"), "7");
    reads(type, STRING("1,234,567"), "1234567");
    reads(type, NUMBER("1E+3"), "1000");
    reads(type, STRING(""), "NULL");
    refuses(type, NUMBER("9223372036854775808"), "64 bits");
    refuses(type, NUMBER("18446744073709551617"), "64 bits");
    refuses(type, NUMBER("1.5"), "whole");
    refuses(type, STRING("1.000"), "thousands");
    refuses(type, STRING("1,234"), "--decimal-comma");
    refuses(type, STRING("1.54E+18"), "spreadsheet");
    refuses(type, NUMBER("1.5418156036060365e+18"), "lost digits");
    refuses(type, STRING("-"), "\"-\" is not a number");
}

static void decimals_round_half_away_from_zero(void **state)
{
    (void)state;
    struct type type = type_of("decimal(4,2)");
    const char *pairs[][2] = {{"16.2", "16.20"},   {"-1.005", "-1.01"}, {"0E-8", "0.00"},
                              {"-0.004", "0.00"},  {"0.005", "0.01"},   {"9.999", "10.00"},
                              {"1e1", "10.00"},    {".5", "0.50"},      {"1e-99999999999", "0.00"},
                              {"1.004999", "1.00"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        reads(type, STRING(pairs[i][0]), pairs[i][1]);
    refuses(type, NUMBER("99.995"), "decimal(4,2)");
    refuses(type, NUMBER("1e99999999999"), "decimal(4,2)");
    const char *widest = "-99999999999999999999999999999999999999";
    reads(type_of("decimal(38,0)"), NUMBER(widest), widest);
    reads(type_of("decimal(38,38)"), NUMBER("1e-38"), "0.00000000000000000000000000000000000001");
}

static void a_decimal_has_one_cell_at_every_scale(void **state)
{
    (void)state;
    struct cell narrow = cell_of(type_of("decimal(6,2)"), NUMBER("120.5"));
    struct cell wide = cell_of(type_of("decimal(20,6)"), STRING("1.205000e2"));
    assert_true(cell_equal(&narrow, &wide));
    assert_string_equal(printed(type_of("decimal(20,6)"), &narrow), "120.500000");
}

static void a_decimal_comma_is_never_guessed(void **state)
{
    (void)state;
    struct type type = type_of("decimal(10,3)");
    refuses(type, STRING("1,5"), "--decimal-comma");
    refuses(type, STRING("1,234"), "--decimal-comma");
    refuses(type, STRING("1.234,5"), "--decimal-comma");
    reads(type, STRING("1,234.5"), "1234.500");
    reads(type, STRING("1\u00a0234.5"), "1234.500");
    rules.decimal_comma = true;
    reads(type, STRING("1,234"), "1.234");
    reads(type, STRING("1.234,5"), "1234.500");
    reads(type, NUMBER("1.234"), "1.234");
    refuses(type, STRING("1.5"), "decimal point");
}

static void base64_is_not_taken_for_digits(void **state)
{
    (void)state;
    struct type type = type_of("decimal(10,2)");
    refuses(type, node("BNI=", JSON_STRING, MEANING_DEBEZIUM), "decimal.handling.mode");
    refuses(type, node("1234", JSON_STRING, MEANING_DEBEZIUM), "decimal.handling.mode");
    reads(type, node("1.23", JSON_STRING, MEANING_DEBEZIUM), "1.23");
}

static void floats_print_as_briefly_as_reads_back(void **state)
{
    (void)state;
    struct type type = type_of("float");
    const char *same[] = {"0.1",
                          "100.0",
                          "0.30000000000000004",
                          "1e+22",
                          "-1.5e-7",
                          "0.001",
                          "5e-324",
                          "1.7976931348623157e+308",
                          "9007199254740992.0"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        reads(type, NUMBER(same[i]), same[i]);
    reads(type, NUMBER("-0.0"), "0.0");
    refuses(type, NUMBER("1e999"), "float");
    refuses(type, STRING("NaN"), "not a number");
}

static void bools_are_words_or_bits(void **state)
{
    (void)state;
    struct type type = type_of("bool");
    reads(type, STRING("TRUE"), "true");
    reads(type, NUMBER("0"), "false");
    reads(type, STRING("\1"), "true");
    refuses(type, NUMBER("2"), "true, false");
}

static void dates_have_many_spellings(void **state)
{
    (void)state;
    struct type type = type_of("date");
    const char *same[] = {"2020-06-04",   "2020/6/4",     "2020.6.4",
                          "20200604",     "2020年6月4日", "2020-06-04 00:00:00",
                          "2020/6/4 0:00"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        reads(type, STRING(same[i]), "2020-06-04");
    reads(type, STRING("0000-00-00"), "NULL");
    reads(type, node("-1", JSON_NUMBER, MEANING_DEBEZIUM), "1969-12-31");
    refuses(type, NUMBER("43986"), "not a date");
    refuses(type, STRING("2021-02-29"), "no day");
    refuses(type, STRING("9999-99-99"), "no day");
    refuses(type, STRING("4/6/20"), "two digits");
    refuses(type, STRING("2020-06-04 08:00:00"), "time of day");
    refuses(type, STRING("04/06/2020"), "--date-order");
    const char *one_way[] = {"14 Jun 2020",     "14-JUN-2020",   "14jun2020",
                             "14. June 2020",   "Jun. 14, 2020", "Sunday, June 14th, 2020",
                             "2020-Jun-14",     "14/06/2020",    "6/14/2020",
                             "14 Jun 2020 0:00"};
    for (size_t i = 0; i < COUNT_OF(one_way); i++)
        reads(type, STRING(one_way[i]), "2020-06-14");
    reads(type, STRING("4 Sept 2020"), "2020-09-04");
    reads(type, STRING("06/06/2020"), "2020-06-06");
    refuses(type, STRING("14-Jun-20"), "two digits");
    refuses(type, STRING("Mon, 14 Jun 2020"), "no day");
    refuses(type, STRING("31 Jun 2020"), "no day");
    refuses(type, STRING("June 2020"), "not a date");
    refuses(type, STRING("14 Junk 2020"), "not a date");
    refuses(type, STRING("Jun Jul 2020"), "not a date");
    rules.date_order = DW_DATES_DMY;
    reads(type, STRING("04/06/2020"), "2020-06-04");
    rules.date_order = DW_DATES_MDY;
    reads(type, STRING("4.6.2020"), "2020-04-06");
    refuses(type, STRING("14.6.2020"), "no day");
    reads(type, STRING("2020-06-04"), "2020-06-04");
}

static void timestamps_shift_only_by_an_offset_or_a_zone(void **state)
{
    (void)state;
    struct type type = type_of("timestamp");
    reads(type, STRING("2020-06-13T16:00:00.5Z"), "2020-06-14 00:00:00.500000");
    reads(type, STRING("2020-06-14 00:00:00.1234569-03:30"), "2020-06-14 11:30:00.123456");
    reads(type, STRING("2020-06-14 00:00:00+00"), "2020-06-14 08:00:00");
    reads(type, STRING("2020/6/4 12:05 AM"), "2020-06-04 00:05:00");
    reads(type, STRING("0001-01-01 00:00:00.000001"), "0001-01-01 00:00:00.000001");
    reads(type, STRING("0000-00-00 00:00:00"), "NULL");
    reads(type, node("-1", JSON_NUMBER, MEANING_DEBEZIUM), "1969-12-31 23:59:59.999000");
    refuses(type, node("1592121900000001", JSON_NUMBER, MEANING_DEBEZIUM), "\"unit\"");
    refuses(type, NUMBER("1592121900"), "not a timestamp");
    refuses(type, STRING("2020-06-14 24:00:00"), "not a timestamp");
    refuses(type, STRING("9999-12-31T23:00:00Z"), "years 1 to 9999");
    assert_int_equal(cell_of(type, STRING("2020-06-14 08:05:00")).size, 5);
    type.zone = utc;
    reads(type, STRING("2020-06-13 20:00:00"), "2020-06-14 04:00:00");
}

static void a_wall_time_that_is_skipped_or_doubled_has_one_instant(void **state)
{
    (void)state;
    struct zone *zone;
    dw_instant instant;
    assert_int_equal(zone_open("/etc/localtime", &zone), DW_USAGE);
    assert_int_equal(zone_open("America/New_York", &zone), DW_OK);
    assert_true(instant_of_text(bytes_text("2020-03-08 02:30:00"), zone, &instant));
    assert_int_equal(instant, 1583650800000000);
    assert_true(instant_of_text(bytes_text("2020-11-01 01:30:00.25"), zone, &instant));
    assert_int_equal(instant, 1604208600250000);
    zone_close(zone);
}

static void masks_are_digests_and_are_never_quoted(void **state)
{
    (void)state;
    struct type md5 = {.id = DW_TEXT, .mask = MASK_MD5};
    struct type hmac = {.id = DW_TEXT, .mask = MASK_HMAC_SHA256};
    const char *abc = "900150983cd24fb0d6963f7d28e17f72";
    reads(md5, STRING("abc"), abc);
    reads((struct type){.id = DW_JSON, .mask = MASK_MD5}, STRING("abc"), abc);
    for (int twice = 0; twice < 2; twice++)
        reads(hmac, STRING("The quick brown fox jumps over the lazy dog"),
              "f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8");
    refuses(md5, node("1.38E+10", JSON_STRING, MEANING_SHEET), "the value has lost digits");
    refuses(type_of("int"), node("Wei", JSON_STRING, MEANING_PRIVATE), "the value is not");
    rules.masker = NULL;
    reads(md5, STRING("900150983CD24FB0D6963F7D28E17F72"), abc);
    refuses(md5, STRING("13800001111"), "the value is not a digest");
}

static struct key key_of(struct type type, struct json input)
{
    struct key key = {0};
    struct cell cell = cell_of(type, input), taken;
    assert_true(key_add(&key, &type, &cell));
    struct unpack in = unpack_of(key_view(&key));
    struct key_room room = {0};
    assert_true(key_take(&in, &type, &taken, &room));
    assert_int_equal(in.left, 0);
    assert_string_equal(printed(type, &taken), printed(type, &cell));
    return key;
}

static void ascend(struct type type, const char *const *texts)
{
    for (; texts[1]; texts++) {
        struct key low = key_of(type, STRING(texts[0])), high = key_of(type, STRING(texts[1]));
        if (bytes_compare(key_view(&low), key_view(&high)) >= 0 ||
            bytes_start(key_view(&high), key_view(&low)))
            fail_msg("%s does not come before %s", texts[0], texts[1]);
    }
}

#define ASCEND(type, ...) ascend(type, (const char *[]){__VA_ARGS__, NULL})

static void keys_sort_as_their_values(void **state)
{
    (void)state;
    ASCEND(type_of("int"), "-9223372036854775808", "-257", "-256", "-2", "-1", "0", "1", "255",
           "256", "9223372036854775807");
    ASCEND(type_of("decimal(30,4)"), "-100", "-99.5", "-99", "-0.0001", "0", "0.0001", "0.1",
           "0.11", "1", "9.9999", "10", "20000000000000000000000");
    ASCEND(type_of("float"), "-1e300", "-1", "0", "5e-324", "1.5");
    ASCEND(type_of("bool"), "false", "true");
    ASCEND(type_of("text"), "", "\1", "\1\1", "\2", "a", "a\1", "ab", "张");
    ASCEND(type_of("date"), "0001-01-01", "2020-06-14", "9999-12-31");
    ASCEND(type_of("timestamp"), "1969-12-31 23:59:59.5", "1970-01-01", "1970-01-01 00:00:00.5");
    ASCEND(((struct type){.id = DW_JSON}), "-5", "2", "10", "", "-0", "007", "1.0", "a");
    assert_int_equal(key_of(type_of("int"), NUMBER("10000000")).size, 4);
}

static void a_key_holds_400_bytes_after_escaping(void **state)
{
    (void)state;
    struct type type = type_of("text");
    uint8_t text[DW_KEY_BYTES_MAX + 1];
    memset(text, 'a', sizeof text);
    assert_true(key_add(&(struct key){0}, &type, &(struct cell){text, 400, CELL_VALUE}));
    assert_false(key_add(&(struct key){0}, &type, &(struct cell){text, 401, CELL_VALUE}));
    text[0] = 0;
    assert_false(key_add(&(struct key){0}, &type, &(struct cell){text, 400, CELL_VALUE}));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, reset)
    const struct CMUnitTest tests[] = {
        TEST(types_are_named_exactly),
        TEST(ints_keep_every_digit),
        TEST(decimals_round_half_away_from_zero),
        TEST(a_decimal_has_one_cell_at_every_scale),
        TEST(a_decimal_comma_is_never_guessed),
        TEST(base64_is_not_taken_for_digits),
        TEST(floats_print_as_briefly_as_reads_back),
        TEST(bools_are_words_or_bits),
        TEST(dates_have_many_spellings),
        TEST(timestamps_shift_only_by_an_offset_or_a_zone),
        TEST(a_wall_time_that_is_skipped_or_doubled_has_one_instant),
        TEST(masks_are_digests_and_are_never_quoted),
        TEST(keys_sort_as_their_values),
        TEST(a_key_holds_400_bytes_after_escaping),
    };
    use_dwctl_wording();
    return cmocka_run_group_tests(tests, open_zones, close_zones);
}
