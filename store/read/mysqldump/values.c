/* The values of a dump's row, as the same row has them when it is read from the server: text in
 * UTF-8, bytes in base64, bits as a number, and a TIMESTAMP with its zone.
 *
 * A value that cannot be read, such as a call of a function, becomes MEANING_UNREADABLE, so that it
 * rejects its row only where a column takes it. Text that is not in its character set shows that
 * the whole file is not what it says, and is a failure. */
#include <assert.h>
#include <nettle/base64.h>

#include "read/dialect.h"
#include "read/mysqldump/dump.h"
#include "row/moment.h"

/* One row on its way to being an object. */
struct row_reading {
    struct dump_values *room;
    const struct dump_insert *insert;
    bool valid;
    struct lexer lexer;
    const struct dump_column *column;
    struct json *node;
};

/* A string, or bytes in hex or binary digits. */
struct literal {
    struct bytes bytes;
    enum { LITERAL_STRING, LITERAL_HEX, LITERAL_BITS } spelling;
    const struct charset *introducer; /* as in `_binary 'x'`; or NULL */
};

void dump_values_free(struct dump_values *values)
{
    converters_close(&values->converters);
    buf_free(&values->nodes);
    buf_free(&values->text);
    buf_free(&values->literal);
}

/* ---- Setting the value ---- */

static void set_value(const struct row_reading *row, enum json_type type, struct bytes text)
{
    row->node->type = (uint8_t)type;
    row->node->text = text;
}

/* The value is what was added to the room's text since `start`. That text may still move, so the
 * pointer stays NULL until the row is whole. */
static void set_built(const struct row_reading *row, enum json_type type, size_t start)
{
    set_value(row, type, bytes_of(NULL, row->room->text.size - start));
}

static void set_unreadable(const struct row_reading *row, const char *cause)
{
    set_value(row, JSON_STRING, bytes_text(cause));
    row->node->meaning = MEANING_UNREADABLE;
}

static bool is_padded(struct bytes digits)
{
    return digits.size > 1 && digits.data[0] == '0' && digits.data[1] >= '0' &&
           digits.data[1] <= '9';
}

/* ZEROFILL's zeros are no part of the value. A number such as -007 is no JSON, so it is a string.
 */
static void set_number(const struct row_reading *row, struct bytes text)
{
    while (is_padded(text))
        text = bytes_of(text.data + 1, text.size - 1);
    bool is_json = text.data[0] != '-' || !is_padded(bytes_of(text.data + 1, text.size - 1));
    set_value(row, is_json ? JSON_NUMBER : JSON_STRING, text);
}

static void set_bits(const struct row_reading *row, struct bytes bytes)
{
    struct buf *text = &row->room->text;
    size_t start = text->size;
    char digits[20];
    if (bytes.size > sizeof(uint64_t)) {
        set_unreadable(row, "the value has over 64 bits");
        return;
    }
    const char *end = unsigned_print(digits, get_fixed(bytes.data, bytes.size));
    buf_add(text, digits, (size_t)(end - digits));
    set_built(row, JSON_NUMBER, start);
}

static void set_base64(const struct row_reading *row, struct bytes bytes)
{
    size_t start = row->room->text.size;
    char *out = buf_push(&row->room->text, BASE64_ENCODE_RAW_LENGTH(bytes.size));
    if (out)
        base64_encode_raw(out, bytes.size, bytes.data);
    set_built(row, JSON_STRING, start);
}

static void set_timestamp(const struct row_reading *row, struct bytes written)
{
    const struct dump_zone *zone = &row->insert->zone;
    struct buf *text = &row->room->text;
    size_t start = text->size;
    dw_instant instant;
    char utc[WALL_TEXT_BYTES];
    if (zone->named && instant_of_text(written, zone->named, &instant) && wall_in_range(instant)) {
        buf_add(text, utc, (size_t)(wall_print(utc, instant) - utc));
        buf_byte(text, 'Z');
    } else {
        buf_bytes(text, written);
        if (!bytes_start(written, bytes_text("0000")))
            buf_bytes(text, bytes_text(zone->offset));
    }
    set_built(row, JSON_STRING, start);
    row->node->meaning = MEANING_INSTANT;
}

/* Hex digits, and a dump in the character set `binary`, have the bytes that the column holds. */
static const struct charset *charset_of(const struct row_reading *row,
                                        const struct literal *literal)
{
    const struct charset *charset = literal->introducer;
    if (!charset && literal->spelling == LITERAL_STRING)
        charset = row->insert->syntax.charset;
    return charset && charset != charset_binary ? charset : row->column->charset;
}

static void refuse_text(const struct row_reading *row, const struct charset *charset)
{
    dw_error *err = row->room->text.err;
    if (!row->column->typed)
        err_set(err, DW_DATA, "%s; if it is binary, dump with --hex-blob", NOT_UTF8);
    else if (!charset->iconv_name)
        err_set(err, DW_DATA, NOT_UTF8);
    else
        err_set(err, DW_DATA, worded("the text is not %s, as the dump says: name its encoding"),
                charset->name);
    err_wrap(err, "%s", (const char *)row->column->name.data);
}

static void set_text(const struct row_reading *row, const struct literal *literal)
{
    const struct charset *charset = charset_of(row, literal);
    struct bytes bytes = literal->bytes;
    size_t start = row->room->text.size;
    if (!charset) {
        set_unreadable(row, "the column's character set is not known");
    } else if (!charset->iconv_name && bytes.data != row->room->literal.data &&
               (row->valid || utf8_valid(bytes))) {
        bool quoted_number = row->column->type.form == MYSQL_NUMBER && bytes.size &&
                             number_size(bytes) == bytes.size;
        if (quoted_number)
            set_number(row, bytes);
        else
            set_value(row, JSON_STRING, bytes);
    } else if (charset_convert(&row->room->converters, charset, bytes, &row->room->text)) {
        set_built(row, JSON_STRING, start);
    } else {
        refuse_text(row, charset);
    }
}

static bool is_ascii(struct bytes bytes)
{
    uint8_t all = 0;
    for (size_t i = 0; i < bytes.size; i++)
        all |= bytes.data[i];
    return all < 0x80;
}

/* With no type to go by, the literal's own spelling decides. */
static enum mysql_form form_of(const struct row_reading *row, const struct literal *literal)
{
    enum mysql_form form = row->column->type.form;
    if (row->column->typed)
        return literal->spelling != LITERAL_STRING && form == MYSQL_NUMBER ? MYSQL_BITS : form;
    if (literal->spelling == LITERAL_BITS)
        return MYSQL_BITS;
    bool binary = literal->introducer ? literal->introducer == charset_binary
                                      : literal->spelling == LITERAL_HEX;
    return binary ? MYSQL_BINARY : MYSQL_TEXT;
}

static void set_literal(const struct row_reading *row, const struct literal *literal)
{
    enum mysql_form form = form_of(row, literal);
    bool is_bytes = form == MYSQL_BITS || form == MYSQL_BINARY;
    if (is_bytes && row->insert->reencoded && literal->spelling == LITERAL_STRING &&
        !is_ascii(literal->bytes))
        set_unreadable(row, "the value is binary, which a change of encoding does not keep: dump "
                            "with --hex-blob");
    else if (is_bytes)
        (form == MYSQL_BITS ? set_bits : set_base64)(row, literal->bytes);
    else if (form == MYSQL_TIMESTAMP && is_ascii(literal->bytes))
        set_timestamp(row, literal->bytes);
    else
        set_text(row, literal);
}

/* ---- Reading the value ---- */

/* Packs digits of `bits` bits each into bytes, from the right. False if one is no such digit. */
static bool pack_digits(struct bytes digits, unsigned bits, struct buf *out)
{
    out->size = 0;
    size_t size = (digits.size * bits + 7) / 8;
    uint8_t *bytes = buf_push(out, size);
    if (!bytes)
        return false;
    memset(bytes, 0, size);
    for (size_t i = digits.size, place = 0; i--; place += bits) {
        unsigned byte = digits.data[i], letter = (byte | 0x20) - 'a';
        unsigned digit = letter < 6 ? letter + 10 : byte - '0' < 10 ? byte - '0' : 16;
        if (digit >> bits)
            return false;
        bytes[size - 1 - place / 8] |= (uint8_t)(digit << place % 8);
    }
    return true;
}

/* Reads 0x1F, X'1F', 0b11 or b'11'. */
static bool read_digits(struct row_reading *row, struct literal *literal)
{
    struct bytes word = row->lexer.text;
    bool quoted = word.size == 1 && *lexer_after(&row->lexer) == '\'';
    if (row->lexer.kind != LEXEME_WORD || (!quoted && (word.size < 2 || *word.data != '0')))
        return false;
    uint8_t base = word.data[!quoted] | 0x20;
    struct bytes digits = bytes_of(word.data + 2, word.size - 2);
    if (quoted) {
        lexer_next(&row->lexer);
        if (row->lexer.kind != LEXEME_STRING)
            return false;
        digits = bytes_of(row->lexer.text.data + 1, row->lexer.text.size - 2);
    }
    literal->spelling = base == 'x' ? LITERAL_HEX : LITERAL_BITS;
    bool good = (base == 'x' || base == 'b') &&
                pack_digits(digits, base == 'x' ? 4 : 1, &row->room->literal);
    literal->bytes = buf_view(&row->room->literal);
    return good;
}

static bool read_literal(struct row_reading *row, struct literal *literal)
{
    struct lexer *lexer = &row->lexer;
    if (lexer->kind == LEXEME_WORD && *lexer->text.data == '_') {
        literal->introducer = charset_find(bytes_of(lexer->text.data + 1, lexer->text.size - 1));
        if (!literal->introducer)
            return false;
        lexer_next(lexer);
    } else if (lexer->kind == LEXEME_WORD) {
        lexer_take(lexer, "n");
    }
    if (lexer->kind != LEXEME_STRING)
        return read_digits(row, literal);
    literal->bytes = lexer_unquote(lexer, &row->room->literal);
    return true;
}

/* False if the lexer stands on no constant. It is left on the constant's last lexeme. */
static bool read_constant(struct row_reading *row)
{
    struct lexer *lexer = &row->lexer;
    struct literal literal = {0};
    if (lexer->kind == LEXEME_NUMBER && row->column->type.form == MYSQL_BINARY)
        set_base64(row, lexer->text);
    else if (lexer->kind == LEXEME_NUMBER)
        set_number(row, lexer->text);
    else if (lexer->kind == LEXEME_WORD && lexer_at(lexer, "null"))
        row->node->type = JSON_NULL;
    else if (lexer->kind == LEXEME_WORD && lexer_at(lexer, "true false"))
        set_number(row, bytes_text(lexer_at(lexer, "true") ? "1" : "0"));
    else if (lexer->kind == LEXEME_WORD && lexer_at(lexer, "default"))
        row->node->meaning = MEANING_ABSENT; /* as Navicat writes a generated column */
    else if (read_literal(row, &literal))
        set_literal(row, &literal);
    else
        return false;
    return true;
}

static bool value_ended(const struct lexer *lexer)
{
    return lexer_at_symbol(lexer, ',') || lexer_at_symbol(lexer, ')') || lexer_done(lexer);
}

/* Leaves the lexer on what ends the value. */
static void read_value(struct row_reading *row)
{
    size_t start = row->room->text.size;
    *row->node = (struct json){.name = row->column->name, .text = bytes_text(""), .span = 1};
    bool constant = read_constant(row);
    if (constant)
        lexer_next(&row->lexer);
    if (constant && value_ended(&row->lexer))
        return;
    row->room->text.size = start;
    set_unreadable(row, "the value is an expression, and only constants can be read");
    while (!value_ended(&row->lexer))
        lexer_skip(&row->lexer);
}

/* Points the values that were built at their text, which they fill in order. */
static void place_built(struct dump_values *values, struct json *object)
{
    const uint8_t *text = values->text.data ? values->text.data : (const uint8_t *)"";
    JSON_EACH (node, object) {
        if (node->text.data)
            continue;
        node->text.data = text;
        text += node->text.size;
    }
}

HOT_PATH struct json *dump_values_take(struct dump_values *values, const struct dump_insert *insert,
                                       struct bytes *rows, bool valid, dw_error *err)
{
    assert(rows->size && *rows->data == '(');
    values->nodes.err = values->text.err = values->literal.err = err;
    values->text.size = values->count = 0;
    /* Values past the INSERT's width are counted, and take turns in one spare node. */
    struct json *object =
        (struct json *)buf_room(&values->nodes, (insert->width + 2) * sizeof *object);
    if (!object)
        return NULL;
    /* The chunk's padding lets its last lexeme end before the text does. */
    struct row_reading row = {values, insert, valid,
                              .lexer =
                                  lexer_of(&insert->syntax, bytes_of(rows->data + 1, rows->size))};
    size_t kept = 0;
    do {
        lexer_next(&row.lexer);
        kept += values->count++ < insert->width;
        row.column = &insert->columns[kept - 1];
        row.node = &object[kept + (values->count > kept)];
        read_value(&row);
    } while (lexer_at_symbol(&row.lexer, ',') && !failed(err));
    if (!lexer_at_symbol(&row.lexer, ')'))
        err_set(err, DW_DATA, "the row is broken");
    if (failed(err))
        return NULL;
    *object = (struct json){.type = JSON_OBJECT, .span = (uint32_t)(1 + kept)};
    place_built(values, object);
    const uint8_t *after = lexer_after(&row.lexer);
    *rows = bytes_of(after, rows->size - (size_t)(after - rows->data));
    return object;
}
