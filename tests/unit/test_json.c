/* Lines of JSON: what is kept exactly, and what is refused. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/json.h"
#include "dwctl_wording.h"

/* The line written again, or why it was refused. `padding` is what happens to follow it. */
static const char *rewritten(const char *line, char padding)
{
    static char result[512];
    dw_error err = {0};
    size_t size = strlen(line);
    char *text = malloc(size + JSON_PADDING_BYTES);
    memset(mempcpy(text, line, size), padding, JSON_PADDING_BYTES);
    struct json_parser *parser = json_parser_new();
    const char *why = NULL;
    const struct json *root = json_parse(parser, bytes_of(text, size), &why);
    struct buf out = {.err = &err};
    if (root)
        json_write(&out, root);
    strcpy(result, root ? buf_string(&out) : why);
    buf_free(&out);
    json_parser_free(parser);
    free(text);
    return result;
}

static void numbers_keep_their_text(void **state)
{
    (void)state;
    const char *same[] = {"[1541815603606036481,0E-8,-0,1.50,1e999]", "null", "\"a\"", "12",
                          "{\"\":{},\"a\":[[],true,false,null]}"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_string_equal(rewritten(same[i], '1'), same[i]);
}

static void spaces_and_escapes_are_undone(void **state)
{
    (void)state;
    assert_string_equal(
        rewritten(" {\t\"\\u0061\" : \"\\ud83d\\ude00\\/\\u0000\\\\\" , \"b\" : 1 }\r", 0),
        "{\"a\":\"😀/\\u0000\\\\\",\"b\":1}");
}

static void broken_lines_are_refused_whatever_follows_them(void **state)
{
    (void)state;
    const char *broken[] = {"",
                            " ",
                            "[01]",
                            "[1.]",
                            "[.5]",
                            "[-]",
                            "[1e]",
                            "[+1]",
                            "[nul]",
                            "[truex]",
                            "[1 2]",
                            "[1,]",
                            "[,1]",
                            "{\"a\"}",
                            "{\"a\":}",
                            "{a:1}",
                            "{\"a\":1,}",
                            "{\"a\":{\"b\":1}",
                            "[[1]",
                            "[",
                            "{\"a\":",
                            "{} {}",
                            "{}x",
                            "1 2",
                            "\"a\" 1",
                            "[\"a\"b]",
                            "[1\"a\"]",
                            "[\"\\x\"]",
                            "[\"\\ud83d\"]",
                            "[\"\t\"]",
                            "{\"a\":\"b\":1}",
                            "[1}",
                            "{\"a\":1]",
                            "\"a"};
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        for (const char *padding = "}],:\"[{1 "; *padding; padding++) {
            if (strncmp(rewritten(broken[i], *padding), "not JSON", 8) != 0)
                fail_msg("%s was taken, before %c", broken[i], *padding);
        }
    }
    assert_non_null(strstr(rewritten("[\"\xd5\xc5\"]", 0), "--encoding"));
}

static void nesting_ends_at_100(void **state)
{
    (void)state;
    char line[203] = {0};
    memset(line, '[', 101);
    memset(line + 101, ']', 101);
    assert_string_equal(rewritten(line, 0), "JSON nested more than 100 deep");
    line[201] = '\0';
    assert_string_equal(rewritten(line + 1, 0), line + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_keep_their_text),
        cmocka_unit_test(spaces_and_escapes_are_undone),
        cmocka_unit_test(broken_lines_are_refused_whatever_follows_them),
        cmocka_unit_test(nesting_ends_at_100),
    };
    use_dwctl_wording();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
