#include "input/mysql/layout.h"

#include "log.h"

#include <stdlib.h>

/* The optional fields at a TABLE_MAP's end. Each lists something for the columns of one class. */
enum field {
    FIELD_SIGNS = 1,
    FIELD_DEFAULT_COLLATION = 2, /* then pairs of a place and the collation that it has instead */
    FIELD_COLLATIONS = 3,
    FIELD_NAMES = 4,
    FIELD_SET_MEMBERS = 5,
    FIELD_ENUM_MEMBERS = 6,
    FIELD_MEMBER_DEFAULT_COLLATION = 10,
    FIELD_MEMBER_COLLATIONS = 11,
    FIELD_COUNT
};

enum { LOG_COLUMNS_MAX = 4096, MEMBERS_MAX = 65535 };

static bool has_members(const struct column *column)
{
    return column->type == LOG_ENUM || column->type == LOG_SET;
}

static bool is_string(const struct column *column)
{
    return column->type == LOG_CHAR || column->type == LOG_VARCHAR || column->type == LOG_BLOB;
}

/* ---- The event ---- */

static const char *take_name(struct cursor *in)
{
    struct span name = take(in, take_number(in, 1));
    in->bad |= take_number(in, 1) != 0;
    return (const char *)name.data;
}

static struct cursor read_head(struct layout *layout)
{
    struct cursor in = cursor_of(buffer_span(&layout->event));
    layout->id = take_number(&in, 6);
    take(&in, 2);
    layout->name.database = take_name(&in);
    layout->name.table = take_name(&in);
    return in;
}

static enum decoded no_memory(dw_error *err)
{
    fail_memory(err);
    return DECODED_FAILED;
}

enum decoded layout_open(struct layout *layout, struct span event, dw_error *err)
{
    buffer_add(&layout->event, event);
    if (layout->event.failed)
        return no_memory(err);
    return read_head(layout).bad ? DECODED_MALFORMED : DECODED;
}

static enum decoded read_columns(struct layout *layout, struct cursor fields[FIELD_COUNT],
                                 dw_error *err)
{
    struct cursor in = read_head(layout);
    struct span types = take_packed_bytes(&in);
    struct cursor metadata = cursor_of(take_packed_bytes(&in));
    take(&in, (types.size + 7) / 8); /* which may be NULL */
    while (in.left) {
        uint64_t field = take_number(&in, 1);
        fields[field < FIELD_COUNT ? field : 0] = cursor_of(take_packed_bytes(&in));
    }
    if (in.bad || !types.size || types.size > LOG_COLUMNS_MAX)
        return DECODED_MALFORMED;
    if (!(layout->columns = calloc(types.size, sizeof *layout->columns)))
        return no_memory(err);
    layout->column_count = types.size;
    for (size_t i = 0; i < types.size; i++) {
        if (!column_from_log(&layout->columns[i], types.data[i], &metadata))
            return DECODED_UNKNOWN;
    }
    return metadata.bad ? DECODED_MALFORMED : DECODED;
}

/* ---- Members ---- */

/* Gives the column its members, in one block. `texts` has each one's size, in 4 bytes, and text. */
static bool keep_members(struct column *column, size_t count, const struct buffer *texts,
                         dw_error *err)
{
    column->members = texts->failed ? NULL : malloc(count * sizeof(struct span) + texts->size + 1);
    if (!column->members)
        return fail_memory(err);
    struct span all = buffer_span(texts);
    struct cursor in =
        cursor_of(span_of(memcpy(column->members + count, all.data, all.size), all.size));
    for (column->member_count = 0; column->member_count < count; column->member_count++)
        column->members[column->member_count] = take(&in, take_number(&in, 4));
    return true;
}

static void add_member(struct buffer *texts, struct span text)
{
    buffer_number(texts, text.size, 4);
    buffer_add(texts, text);
}

static bool members_from_log(struct column *column, struct cursor *in, dw_error *err)
{
    struct buffer texts = {0}, room = {0};
    uint64_t count = take_packed(in), i = 0;
    bool ok = true;
    for (; ok && i < count && i < MEMBERS_MAX && !in->bad; i++) {
        struct span text = take_packed_bytes(in);
        ok = charset_to_utf8(column->charset, &text, &room, err);
        add_member(&texts, text);
    }
    ok = ok && keep_members(column, i, &texts, err);
    buffer_free(&texts);
    buffer_free(&room);
    return ok;
}

static void unquote(struct span quoted, struct buffer *out)
{
    out->size = 0;
    for (size_t i = 1; i + 1 < quoted.size; i++) {
        uint8_t byte = quoted.data[i];
        if (byte == '\'') {
            i++;
        } else if (byte == '\\') {
            byte = quoted.data[++i];
            byte = byte == 'n' ? '\n' : byte == 'r' ? '\r' : byte == '0' ? '\0' : byte;
        }
        buffer_number(out, byte, 1);
    }
}

/* From a type such as enum('a','it''s'). The catalog shows a character beyond U+FFFF as '?', and
 * does not show bytes faithfully, so such members stay unknown. */
static bool members_from_catalog(struct column *column, const struct table_column *stored,
                                 dw_error *err)
{
    struct buffer texts = {0}, room = {0};
    struct scanner scanner = {.in = cursor_of(span_text(stored->sql_type))};
    size_t count = 0;
    while (scanner_next(&scanner)) {
        if (scanner.token.kind != TOKEN_STRING)
            continue;
        unquote(scanner.token.text, &room);
        add_member(&texts, buffer_span(&room));
        count++;
    }
    texts.failed |= room.failed;
    bool ok = keep_members(column, count, &texts, err);
    bool binary = !stored->detail || strcmp(stored->detail, "binary") == 0;
    for (struct span *member = column->members; ok && member < column->members + count; member++) {
        if (binary ||
            (charset_has_supplementary(column->charset) && memchr(member->data, '?', member->size)))
            member->data = NULL;
    }
    buffer_free(&texts);
    buffer_free(&room);
    return ok;
}

/* ---- By the stored table ---- */

/* MariaDB's old times with a fraction have a size that the log does not tell. */
static bool has_type(const struct column *column, const struct column *declared)
{
    bool fixed_size_fits = declared->content < CONTENT_UUID ||
                           column->size == (declared->content == CONTENT_INET4 ? 4 : 16);
    return column->type == declared->type && fixed_size_fits && !(column->old && declared->scale);
}

static struct column declared_as(const struct table_column *column)
{
    struct column declared = {0};
    column_from_catalog(&declared, column->sql_type ? column->sql_type : "");
    return declared;
}

/* After a table's columns, MariaDB logs the two of a period that the table does not name itself,
 * and the hash of each long unique key. */
static bool fit_hidden_columns(struct layout *layout, const struct table *table,
                               const struct dialect *dialect)
{
    size_t at = table->column_count;
    if (same_text(table->detail, DETAIL_VERSIONED) && !layout->row_end) {
        layout->row_end = at + 1;
        at += 2;
    }
    while (dialect->mariadb && at < layout->column_count &&
           layout->columns[at].type == LOG_LONGLONG)
        at++;
    return at == layout->column_count;
}

static enum decoded resolve_by_table(struct layout *layout, const struct table *stored,
                                     struct dialect *dialect, dw_error *err)
{
    if (!stored || stored->column_count > layout->column_count)
        return DECODED_UNKNOWN;
    for (size_t i = 0; i < stored->column_count; i++) {
        const struct table_column *from = &stored->columns[i];
        struct column *column = &layout->columns[i], declared = declared_as(from);
        if (!has_type(column, &declared))
            return DECODED_UNKNOWN;
        column->content = declared.content;
        column->is_unsigned = declared.is_unsigned;
        if (same_text(from->detail, DETAIL_ROW_END))
            layout->row_end = i;
        if (!is_string(column) && !has_members(column))
            continue;
        column->charset =
            charset_named(&dialect->charsets, from->detail ? from->detail : "binary", err);
        if (!column->charset || (has_members(column) && !members_from_catalog(column, from, err)))
            return DECODED_FAILED;
    }
    layout->table = stored;
    return fit_hidden_columns(layout, stored, dialect) ? DECODED : DECODED_UNKNOWN;
}

/* ---- By the event's own metadata ---- */

/* The collation of the next column of a class, which is its number `place`, from 0. The class has
 * the first of the two fields, with a default, or the second, with a list. */
static unsigned take_collation(struct cursor fields[2], uint64_t place)
{
    if (!fields[0].left)
        return (unsigned)take_packed(&fields[1]);
    struct cursor in = fields[0];
    uint64_t collation = take_packed(&in);
    while (in.left) {
        uint64_t other_place = take_packed(&in), other = take_packed(&in);
        collation = other_place == place ? other : collation;
    }
    return (unsigned)collation;
}

static bool has_sign(const struct column *column)
{
    return (column->type >= LOG_TINY && column->type <= LOG_INT24) || column->type == LOG_YEAR ||
           column->type == LOG_DECIMAL;
}

static bool has_collation(const struct column *column, const struct dialect *dialect)
{
    return is_string(column) || column->type == LOG_VECTOR ||
           (column->type == LOG_GEOMETRY && dialect->mariadb);
}

static enum decoded read_metadata(struct layout *layout, struct cursor fields[FIELD_COUNT],
                                  struct dialect *dialect, dw_error *err)
{
    struct span signs = take_all(&fields[FIELD_SIGNS]);
    size_t numbers = 0, strings = 0, lists = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        struct column *column = &layout->columns[i];
        if (has_sign(column))
            column->is_unsigned = bit_at(signs, numbers++ ^ 7); /* from each byte's highest bit */
        if (!has_collation(column, dialect) && !has_members(column))
            continue;
        unsigned collation = has_members(column)
                                 ? take_collation(&fields[FIELD_MEMBER_DEFAULT_COLLATION], lists++)
                                 : take_collation(&fields[FIELD_DEFAULT_COLLATION], strings++);
        if (!collation)
            return DECODED_UNKNOWN;
        if (collation == COLLATION_BINARY)
            column->content = CONTENT_BYTES;
        struct cursor *members =
            &fields[column->type == LOG_SET ? FIELD_SET_MEMBERS : FIELD_ENUM_MEMBERS];
        if (!(column->charset = charset_of_collation(&dialect->charsets, collation, err)) ||
            (has_members(column) && !members_from_log(column, members, err)))
            return DECODED_FAILED;
        if (members->bad)
            return DECODED_MALFORMED;
    }
    return numbers > 8 * signs.size ? DECODED_UNKNOWN : DECODED;
}

/* Even full metadata does not tell MariaDB's own types, its periods, or the size of an old time.
 * For those, a column of the same name in `known` must speak. */
static bool settle_mariadb_column(struct layout *layout, size_t index,
                                  const struct table_column *known)
{
    struct column *column = &layout->columns[index];
    if (known && same_text(known->detail, DETAIL_ROW_END))
        layout->row_end = index;
    if (!column->old && !(column->type == LOG_CHAR && column->content == CONTENT_BYTES &&
                          (column->size == 4 || column->size == 16)))
        return true;
    struct column declared = known ? declared_as(known) : (struct column){0};
    column->content = declared.content;
    return has_type(column, &declared) && (column->old || declared.content != CONTENT_TEXT);
}

static bool is_hidden(struct layout *layout, size_t index, const char *name)
{
    bool in_period = layout->columns[index].type == LOG_TIMESTAMP &&
                     (strcmp(name, "row_start") == 0 || strcmp(name, "row_end") == 0);
    if (in_period && strcmp(name, "row_end") == 0)
        layout->row_end = index;
    return in_period || strncmp(name, "DB_ROW_HASH_", strlen("DB_ROW_HASH_")) == 0;
}

static enum decoded build_table(struct layout *layout, struct cursor *names,
                                const struct table *known, bool mariadb, dw_error *err)
{
    if (!(layout->built = table_new(&layout->name, err)))
        return DECODED_FAILED;
    for (size_t i = 0; i < layout->column_count; i++) {
        char name[NAME_BYTES] = {0};
        struct span text = take_packed_bytes(names);
        if (!text.size || text.size >= sizeof name)
            return DECODED_MALFORMED;
        const struct table_column *same = column_named(known, memcpy(name, text.data, text.size));
        if (mariadb && !same && is_hidden(layout, i, name))
            continue;
        if (layout->built->column_count < i || (mariadb && !settle_mariadb_column(layout, i, same)))
            return DECODED_UNKNOWN;
        struct table_column column = {.name = name,
                                      .utc = layout->columns[i].type == LOG_TIMESTAMP};
        if (!table_add_column(layout->built, &column, err))
            return DECODED_FAILED;
    }
    return DECODED;
}

static enum decoded resolve_by_log(struct layout *layout, struct cursor fields[FIELD_COUNT],
                                   const struct table *stored, struct dialect *dialect,
                                   dw_error *err)
{
    struct catalog today = {0};
    enum decoded resolved = read_metadata(layout, fields, dialect, err);
    if (resolved == DECODED && dialect->mariadb && !stored &&
        !dialect->describe(dialect, &layout->name, &today, err))
        resolved = DECODED_FAILED;
    if (resolved == DECODED)
        resolved = build_table(layout, &fields[FIELD_NAMES], today.count ? today.tables[0] : stored,
                               dialect->mariadb, err);
    catalog_clear(&today);
    layout->differs = resolved == DECODED && stored && !table_has_same_names(layout->built, stored);
    layout->table = stored && !layout->differs ? stored : layout->built;
    return resolved;
}

/* ---- Either way ---- */

static void forget_resolution(struct layout *layout)
{
    for (size_t i = 0; i < layout->column_count; i++)
        free(layout->columns[i].members);
    free(layout->columns);
    table_free(layout->built);
    *layout = (struct layout){.id = layout->id, .event = layout->event, .name = layout->name};
}

enum decoded layout_resolve(struct layout *layout, const struct table *stored,
                            struct dialect *dialect, dw_error *err)
{
    struct cursor fields[FIELD_COUNT] = {0};
    forget_resolution(layout);
    enum decoded resolved = read_columns(layout, fields, err);
    if (resolved == DECODED)
        resolved = fields[FIELD_NAMES].left ? resolve_by_log(layout, fields, stored, dialect, err)
                                            : resolve_by_table(layout, stored, dialect, err);
    for (size_t i = 0; resolved == DECODED && i < layout->column_count; i++)
        layout->columns[i].bare_doubles = dialect->bare_doubles;
    if (resolved == DECODED && layout->row_end) {
        const struct column *end =
            layout->row_end < layout->column_count ? &layout->columns[layout->row_end] : NULL;
        resolved = end && end->type == LOG_TIMESTAMP && !end->old ? DECODED : DECODED_UNKNOWN;
    }
    if (resolved != DECODED)
        layout->table = NULL;
    return resolved;
}

void layout_free(struct layout *layout)
{
    forget_resolution(layout);
    buffer_free(&layout->event);
}
