/* Writes a definition with a source and a zipper for each table that it is told of. Whatever the
 * upstream calls its tables and columns, the names that are written are legal and distinct. */
#include "read/draft/draft.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "catalog/names.h"

enum { STEM_BYTES_MAX = DW_NAME_BYTES_MAX - 16 };

static const char *const reserved[] = {"dt", "_op", "_time", "start_date", "end_date", NULL};
static const char *const personal[] = {
    "name",    "*first*name", "*last*name", "*real*name", "*full*name", "consignee",
    "*phone*", "*mobile*",    "tel",        "*_tel",      "*mail*",     "*address*",
    "*passw*", "*id*card*",   "ssn",        "*姓名*",     "*电话*",     "*手机*",
    "*邮箱*",  "*地址*",      "*身份证*",   NULL};

struct drafted_column {
    const char *name; /* in the definition */
    const char *from; /* upstream */
    const char *type;
    const char *mask; /* or NULL */
    size_t key_place; /* counted from 1; 0 outside the key */
};

#define COLUMN_EACH(column, draft)                                                                 \
    for (struct drafted_column * (column) = BUF_ITEMS(&(draft)->columns, struct drafted_column);   \
         (column) && (uint8_t *)(column) < (draft)->columns.data + (draft)->columns.size;          \
         (column)++)

bool name_fits(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

bool name_looks_personal(const char *column)
{
    return name_fits(column, personal);
}

void draft_notice(const dw_draft *draft, const char *format, ...)
{
    char message[sizeof draft->err.message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (draft->options.notice && !failed(&draft->err))
        draft->options.notice(draft->options.context, message);
}

static const char *keep(dw_draft *draft, const char *text)
{
    const char *kept = arena_string(&draft->arena, bytes_text(text));
    return kept ? kept : "";
}

/* ---- Names ---- */

static bool stem_is_taken(const dw_draft *draft, const char *stem)
{
    for (size_t i = 0; i < BUF_COUNT(&draft->stems, const char *); i++) {
        if (!strcasecmp(BUF_ITEMS(&draft->stems, const char *)[i], stem))
            return true;
    }
    return false;
}

/* What follows `ods_` and `dim_`: the table's name, as far as ours may have it, and unique. */
static const char *new_stem(dw_draft *draft, const char *name)
{
    char stem[DW_NAME_BYTES_MAX];
    size_t size = 0;
    for (; *name && size < STEM_BYTES_MAX; name++) {
        if (!table_name_fault(bytes_of(name, 1)))
            stem[size++] = *name;
        else if (size && stem[size - 1] != '_')
            stem[size++] = '_';
    }
    size = size ? size : (size_t)(stpcpy(stem, "table") - stem);
    stem[size] = '\0';
    for (int n = 2; stem_is_taken(draft, stem); n++)
        snprintf(stem + size, sizeof stem - size, "_%d", n);
    return keep(draft, stem);
}

/* Whether one of the columns before `end` has the name, in any letter case. */
static bool name_is_taken(const dw_draft *draft, const char *name, const struct drafted_column *end)
{
    COLUMN_EACH (column, draft) {
        if (column == end)
            break;
        if (!strcasecmp(column->name, name))
            return true;
    }
    return false;
}

/* A name that dwctl's own columns have, or an earlier column, gets underscores after it. */
static void settle_name(dw_draft *draft, struct drafted_column *column)
{
    if (!name_fits(column->name, reserved) && !name_is_taken(draft, column->name, column))
        return;
    struct buf name = {.err = &draft->err};
    buf_printf(&name, "%s", column->name);
    do
        buf_byte(&name, '_');
    while (!failed(&draft->err) && name_is_taken(draft, buf_string(&name), NULL));
    column->name = keep(draft, buf_string(&name));
    buf_free(&name);
}

/* ---- A source ---- */

static void write_member(struct buf *out, const char *before, const char *name, const char *value)
{
    buf_printf(out, "%s", before);
    json_write_string(out, bytes_text(name));
    buf_printf(out, ": ");
    json_write_string(out, bytes_text(value));
}

static void write_key(dw_draft *draft)
{
    const char *separator = ",\n      \"key\": [";
    for (size_t place = 1; place <= DW_KEY_COLUMNS_MAX; place++) {
        COLUMN_EACH (column, draft) {
            if (column->key_place != place)
                continue;
            buf_printf(&draft->sources, "%s", separator);
            json_write_string(&draft->sources, bytes_text(column->name));
            separator = ", ";
        }
    }
    buf_byte(&draft->sources, ']');
}

static void write_column(struct buf *out, const char *before, const struct drafted_column *column)
{
    if (!column->mask && column->name == column->from) {
        write_member(out, before, column->name, column->type);
        return;
    }
    buf_printf(out, "%s", before);
    json_write_string(out, bytes_text(column->name));
    write_member(out, ": {", "type", column->type);
    if (column->name != column->from)
        write_member(out, ", ", "from", column->from);
    if (column->mask)
        write_member(out, ", ", "mask", column->mask);
    buf_byte(out, '}');
}

static void write_source(dw_draft *draft)
{
    struct buf *out = &draft->sources;
    buf_printf(out, "%s    \"ods_%s\": {", out->size ? ",\n" : "", draft->stem);
    write_member(out, "\n      ", "from", draft->from);
    write_key(draft);
    if (draft->apply_deletes || draft->upstream)
        write_member(out, ",\n      ", "deletes", "apply");
    if (draft->upstream) {
        write_member(out, ",\n      ", "unfit", "null");
        write_member(out, ",\n      ", "schema", "follow");
    }
    const char *separator = ",\n      \"columns\": {\n        ";
    COLUMN_EACH (column, draft) {
        write_column(out, separator, column);
        separator = ",\n        ";
    }
    buf_printf(out, "\n      }\n    }");
    buf_add(&draft->stems, &draft->stem, sizeof draft->stem);
}

static void point_out_personal(dw_draft *draft)
{
    struct buf names = {.err = &draft->err};
    COLUMN_EACH (column, draft) {
        if (!column->mask && name_looks_personal(column->from))
            buf_printf(&names, "%s%s", names.size ? ", " : "", column->from);
    }
    if (names.size)
        draft_notice(draft,
                     "ods_%s: these look personal; give them a \"mask\", or leave them out: %s",
                     draft->stem, buf_string(&names));
    buf_free(&names);
}

/* Why the table at hand can have no source, or NULL. */
static const char *table_fault(const dw_draft *draft)
{
    bool keyed = false;
    if (upstream_name_fault(bytes_text(draft->from)))
        return "its name cannot be used";
    if (!draft->columns.size)
        return "it has no columns";
    if (BUF_COUNT(&draft->columns, struct drafted_column) > DW_COLUMNS_MAX)
        return "it has more than the limit of 1,000 columns";
    COLUMN_EACH (column, draft) {
        if (column->key_place > DW_KEY_COLUMNS_MAX)
            return "its key has more than the limit of 16 columns";
        if (column_name_fault(bytes_text(column->from)))
            return "a column of its key has a name that cannot be used";
        keyed |= column->key_place > 0;
        COLUMN_EACH (other, draft)
            if (other != column && strcasecmp(other->from, column->from) == 0)
                return "two of its columns differ only in letter case";
    }
    return keyed ? NULL : "it has no primary key, nor a unique key without NULLs";
}

bool draft_end_table(dw_draft *draft)
{
    const char *fault = draft->from ? table_fault(draft) : NULL;
    bool written = draft->from && !fault;
    if (fault)
        draft_notice(draft, "%s is left out, as %s", draft->from, fault);
    if (written) {
        COLUMN_EACH (column, draft)
            settle_name(draft, column);
        write_source(draft);
        point_out_personal(draft);
    }
    draft->from = NULL;
    draft->columns.size = 0;
    draft->apply_deletes = false;
    return written;
}

/* ---- The public calls ---- */

dw_status dw_draft_open(const dw_options *options, dw_draft **draft, dw_error *err)
{
    err_clear(err);
    dw_draft *self = *draft = alloc(err, 1, sizeof *self);
    if (!self)
        return err->code;
    if (options)
        self->options = *options;
    self->arena.err = self->stems.err = self->sources.err = self->columns.err = &self->err;
    return DW_OK;
}

void dw_draft_upstream(dw_draft *draft, const char *name, const char *url)
{
    draft->upstream = keep(draft, name);
    draft->url = keep(draft, url);
}

void dw_draft_table(dw_draft *draft, const char *from, const char *stem)
{
    draft_end_table(draft);
    draft->from = keep(draft, from);
    draft->stem = new_stem(draft, stem);
}

void dw_draft_column(dw_draft *draft, const char *name, const char *type, size_t key_place,
                     const char *mask)
{
    if (!draft->from) {
        err_set(&draft->err, DW_USAGE, "the column '%s' comes before any table", name);
        return;
    }
    const char *fault = column_name_fault(bytes_text(name));
    if (fault && !key_place) {
        draft_notice(draft, "ods_%s: \"%s\" is left out, as its name %s", draft->stem, name, fault);
        return;
    }
    name = keep(draft, name);
    struct drafted_column column = {name, name, mask ? "text" : keep(draft, type),
                                    mask ? keep(draft, mask) : NULL, key_place};
    buf_add(&draft->columns, &column, sizeof column);
}

static void write_definition(const dw_draft *draft, const char *timezone, struct buf *out)
{
    write_member(out, "{\n  ", "timezone", timezone ? timezone : "UTC");
    if (draft->upstream) {
        buf_printf(out, ",\n  \"upstreams\": {");
        json_write_string(out, bytes_text(draft->upstream));
        write_member(out, ": {", "url", draft->url);
        buf_printf(out, "}}");
    }
    buf_printf(out, ",\n  \"sources\": {\n");
    buf_bytes(out, buf_view(&draft->sources));
    buf_printf(out, "\n  },\n  \"tables\": {");
    for (size_t i = 0; i < BUF_COUNT(&draft->stems, const char *); i++) {
        const char *stem = BUF_ITEMS(&draft->stems, const char *)[i];
        buf_printf(out, "%s\n    \"dim_%s\": {\"kind\": \"zipper\", \"source\": \"ods_%s\"}",
                   i ? "," : "", stem, stem);
    }
    buf_printf(out, "\n  }\n}\n");
    buf_byte(out, '\0');
}

dw_status dw_draft_finish(dw_draft *draft, const char *timezone, char **definition, dw_error *err)
{
    struct buf text = {.err = &draft->err};
    draft_end_table(draft);
    if (!draft->stems.size)
        err_set(&draft->err, DW_DATA, "there is no table to draft a source for");
    write_definition(draft, timezone, &text);
    if (!timezone)
        draft_notice(draft, "set \"timezone\" to the zone in which your days end, such as "
                            "Asia/Shanghai: it cannot be changed later");
    err_clear(err);
    if (!err_copy(err, &draft->err))
        buf_free(&text);
    *definition = (char *)text.data;
    return err->code;
}

void dw_draft_close(dw_draft *draft)
{
    if (!draft)
        return;
    arena_free(&draft->arena);
    buf_free(&draft->stems);
    buf_free(&draft->sources);
    buf_free(&draft->columns);
    free(draft);
}
