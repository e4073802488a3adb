/* 1. The readers of plain rows give back every value that is written here, and tell NULL from any
 *    text.
 * 2. This is the inner loop of a scan: room is made once a line, and values are printed in place.
 */
#include "query/output/delimited.h"

enum { HIVE_SEPARATOR = 1 };
enum { IN_CSV = 1, IN_SHEET = 2, IN_TSV = 4, IN_HIVE = 8 };

/* Where a byte cannot stand as it is. A spreadsheet may also split CSV at tabs and semicolons. */
static const uint8_t SPECIAL[256] = {
    ['\0'] = IN_TSV,
    [HIVE_SEPARATOR] = IN_HIVE,
    ['\t'] = IN_TSV | IN_SHEET,
    ['\n'] = IN_CSV | IN_TSV | IN_HIVE,
    ['\r'] = IN_CSV | IN_TSV | IN_HIVE,
    ['"'] = IN_CSV,
    [','] = IN_CSV,
    [';'] = IN_SHEET,
    ['\\'] = IN_TSV | IN_HIVE,
};

uint8_t delimited_separator(dw_format format)
{
    return format == DW_FORMAT_CSV ? ',' : format == DW_FORMAT_TSV ? '\t' : HIVE_SEPARATOR;
}

static unsigned special_in(const dw_output *output)
{
    if (output->format == DW_FORMAT_CSV)
        return output->spreadsheet ? IN_CSV | IN_SHEET : IN_CSV;
    return output->format == DW_FORMAT_TSV ? IN_TSV : IN_HIVE;
}

/* A spreadsheet takes the quotes off a TSV field, so there a formula may follow one. */
static bool looks_like_formula(struct bytes text, unsigned where)
{
    size_t at = 0;
    while (at < text.size && text.data[at] <= ' ')
        at++;
    return at < text.size && strchr(where & IN_TSV ? "=+-@\"" : "=+-@", text.data[at]);
}

static uint8_t *put_quoted(uint8_t *out, struct bytes text, bool apostrophe)
{
    *out++ = '"';
    if (apostrophe)
        *out++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"')
            *out++ = '"';
        *out++ = text.data[i];
    }
    *out++ = '"';
    return out;
}

static uint8_t *put_escaped(uint8_t *out, struct bytes text, bool apostrophe, unsigned where)
{
    static const uint8_t LETTERS[] = {['\0'] = '0', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    if (apostrophe)
        *out++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (SPECIAL[byte] & where) {
            *out++ = '\\';
            byte = byte < sizeof LETTERS && LETTERS[byte] ? LETTERS[byte] : byte;
        }
        *out++ = byte;
    }
    return out;
}

static uint8_t *put_text(uint8_t *out, const dw_value *value, unsigned where, bool spreadsheet)
{
    static const char NULL_AS_TEXT[] = "NUL\\L"; /* a bare NULL is how mysql writes no value */
    struct bytes text = bytes_of(value->text, value->size);
    /* Not bytes_are: inlined here, it draws a false -Warray-bounds from gcc 12. */
    if (where == IN_TSV && text.size == 4 && memcmp(text.data, "NULL", 4) == 0)
        return put_bytes(out, bytes_text(NULL_AS_TEXT));
    if (value->plain && text.size)
        return put_bytes(out, text);
    /* Most text needs nothing done, so it is copied while it is checked. */
    unsigned seen = 0;
    for (size_t i = 0; i < text.size; i++)
        seen |= SPECIAL[out[i] = text.data[i]];
    bool apostrophe = spreadsheet && value->type == DW_TEXT && looks_like_formula(text, where);
    /* Bare at the start of a line, U+FEFF would be read as a byte-order mark, and dropped. */
    bool marked = bytes_start(text, bytes_text("\ufeff"));
    if (text.size && !(seen & where) && !apostrophe && !marked)
        return out + text.size;
    if (marked && !(where & IN_CSV))
        *out++ = '\\';
    return where & IN_CSV ? put_quoted(out, text, apostrophe)
                          : put_escaped(out, text, apostrophe, where);
}

static bool has_text(const dw_value *value)
{
    return value->type == DW_TEXT || value->type == DW_JSON || value->type == DW_DECIMAL;
}

HOT_PATH void delimited_add(const dw_output *output, const dw_value *values, size_t count,
                            struct buf *out)
{
    size_t most = count * (sizeof(struct room) + 1);
    for (size_t i = 0; i < count; i++)
        most += has_text(&values[i]) ? 2 * values[i].size : 0;
    uint8_t *at = buf_room(out, most);
    if (!at || count == 0)
        return;
    unsigned where = special_in(output);
    uint8_t separator = delimited_separator(output->format);
    bool spreadsheet = output->spreadsheet && where != IN_HIVE;
    for (const dw_value *value = values; value < values + count; value++) {
        if (has_text(value))
            at = put_text(at, value, where, spreadsheet);
        else if (value->type != DW_NULL)
            at += output_text(output, value, (struct room *)at).size;
        else if (!(where & IN_CSV))
            at = put_bytes(at, bytes_text("\\N"));
        *at++ = separator;
    }
    out->size = (size_t)(at - 1 - out->data);
}
