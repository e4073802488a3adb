/* dw_infer: a survey of sample files, written out as a definition and as what to check in it. */
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "catalog/names.h"
#include "read/input.h"
#include "read/draft/survey.h"

#define COLUMN_EACH(column, table)                                                                 \
    for (const struct seen_column *(column) = BUF_ITEMS(&(table)->columns, struct seen_column);    \
         (column) &&                                                                               \
         (column) < BUF_ITEMS(&(table)->columns, struct seen_column) + column_count(table);        \
         (column)++)

enum { STEM_BYTES_MAX = DW_NAME_BYTES_MAX - 16 };

static const char *const reserved[] = {"dt", "_op", "_time", "start_date", "end_date", NULL};
static const char *const personal[] = {
    "name",    "*first*name", "*last*name", "*real*name", "*full*name", "consignee",
    "*phone*", "*mobile*",    "tel",        "*_tel",      "*mail*",     "*address*",
    "*passw*", "*id*card*",   "ssn",        "*姓名*",     "*电话*",     "*手机*",
    "*邮箱*",  "*地址*",      "*身份证*",   NULL};
static const char *const timelike[] = {"*date*", "*time*", "*day", "*_at", "*_on", NULL};

struct draft {
    const dw_options *options;
    struct survey survey;
    struct buf stems; /* of the sources so far */
    struct buf text;
};

static size_t column_count(const struct seen_table *table)
{
    return BUF_COUNT(&table->columns, struct seen_column);
}

PRINTF(2) static void notice(const struct draft *draft, const char *format, ...)
{
    char message[sizeof draft->survey.err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (draft->options && draft->options->notice && !failed(draft->survey.err))
        draft->options->notice(draft->options->context, message);
}

static bool is_taken(const struct draft *draft, const char *stem)
{
    for (size_t i = 0; i < BUF_COUNT(&draft->stems, const char *); i++) {
        if (!strcasecmp(BUF_ITEMS(&draft->stems, const char *)[i], stem))
            return true;
    }
    return false;
}

/* What follows `ods_` and `dim_`: the table's name, as far as ours may have it, and unique. */
static const char *new_stem(struct draft *draft, const char *name)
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
    for (int n = 2; is_taken(draft, stem); n++)
        snprintf(stem + size, sizeof stem - size, "_%d", n);
    const char *kept = arena_string(&draft->survey.arena, bytes_text(stem));
    if (kept)
        buf_add(&draft->stems, &kept, sizeof kept);
    return kept ? kept : "";
}

static const struct seen_column *find_column(const struct seen_table *table, const char *name)
{
    COLUMN_EACH (column, table) {
        if (!strcasecmp(column->name, name))
            return column;
    }
    return NULL;
}

/* Of the columns that every row has: `id`, or the first that ends so, or the first. */
static const struct seen_column *guess_key(const struct seen_table *table)
{
    const struct seen_column *best = NULL;
    int best_rank = -1;
    COLUMN_EACH (column, table) {
        bool whole = column->guess.values >= table->rows && !column->guess.unfit_for_key;
        int rank = 4 * whole + 2 * !strcasecmp(column->name, "id") +
                   name_fits(column->name, (const char *[]){"*id", NULL});
        best = rank > best_rank ? column : best;
        best_rank = rank > best_rank ? rank : best_rank;
    }
    return best;
}

/* A name that dwctl's own columns have gets underscores after it. */
static void write_name(struct draft *draft, const struct seen_table *table, const char *name)
{
    struct buf own = {.err = draft->text.err};
    buf_printf(&own, "%s", name);
    if (name_fits(name, reserved)) {
        do
            buf_byte(&own, '_');
        while (!failed(own.err) && find_column(table, buf_string(&own)));
    }
    json_write_string(&draft->text, buf_view(&own));
    buf_free(&own);
}

static void write_key(struct draft *draft, const struct seen_table *table, const char *stem)
{
    const struct seen_column *key[DW_KEY_COLUMNS_MAX];
    size_t count = 0;
    bool named = table->key_count;
    for (; named && count < table->key_count; count++) {
        key[count] = find_column(table, table->key[count]);
        named = key[count];
        for (size_t i = 0; i < count; i++)
            named = named && key[i] != key[count];
    }
    if (!named) {
        key[0] = guess_key(table);
        count = 1;
        notice(draft, "ods_%s: check the key, which is a guess: \"%s\"", stem, key[0]->name);
    }
    buf_printf(&draft->text, "      \"key\": [");
    for (size_t i = 0; i < count; i++) {
        buf_printf(&draft->text, "%s", i ? ", " : "");
        write_name(draft, table, key[i]->name);
    }
    buf_printf(&draft->text, "],\n");
}

static void write_column(struct draft *draft, const struct seen_table *table,
                         const struct seen_column *column)
{
    struct type type = guess_type(&column->guess);
    const char *name = type_name(&type, &(struct room){0});
    buf_printf(&draft->text, "        ");
    write_name(draft, table, column->name);
    if (name_fits(column->name, reserved))
        buf_printf(&draft->text, ": {\"type\": \"%s\", \"from\": \"%s\"}", name, column->name);
    else
        buf_printf(&draft->text, ": \"%s\"", name);
}

static bool is_personal(const struct seen_column *column)
{
    return name_fits(column->name, personal);
}

static bool is_numbered(const struct seen_column *column)
{
    return !column->name[strspn(column->name, "0123456789-./: ")];
}

static bool is_empty(const struct seen_column *column)
{
    return !column->guess.values;
}

static bool is_decimal(const struct seen_column *column)
{
    return guess_type(&column->guess).id == DW_DECIMAL;
}

static bool may_count_time(const struct seen_column *column)
{
    return column->guess.counts_time && name_fits(column->name, timelike);
}

static const struct {
    bool (*holds)(const struct seen_column *column);
    const char *advice;
} checks[] = {
    {is_numbered, "these names look like values; if the file has no header, add one"},
    {is_personal, "these look personal; give them a \"mask\", or leave them out"},
    {is_empty, "these have no value in the sample, and are drafted as text"},
    {is_decimal, "these keep the decimal places of the sample, and would round further ones"},
    {may_count_time, "Debezium sends days and times as numbers; make these date or timestamp if "
                     "they are"},
};

static void advise(struct draft *draft, const struct seen_table *table, const char *stem)
{
    struct buf names = {.err = draft->text.err};
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        names.size = 0;
        COLUMN_EACH (column, table) {
            if (checks[i].holds(column))
                buf_printf(&names, "%s%s", names.size ? ", " : "", column->name);
        }
        if (names.size)
            notice(draft, "ods_%s: %s: %s", stem, checks[i].advice, buf_string(&names));
    }
    buf_free(&names);
    COLUMN_EACH (column, table) {
        if (column->guess.doubt)
            notice(draft, "ods_%s: %s is text, as %s", stem, column->name, column->guess.doubt);
    }
    if (table->deletes)
        notice(draft, "ods_%s: deleted rows stay, unless you add \"deletes\": \"apply\"", stem);
}

static void write_source(struct draft *draft, const struct seen_table *table)
{
    /* `from` is cut at its first dot, so a database that has one cannot be named. */
    const char *database = strchr(table->database, '.') ? "" : table->database;
    const char *any = strchr(table->name, '.') ? "*" : "";
    database = *database ? database : any;
    struct buf from = {.err = draft->text.err};
    buf_printf(&from, "%s%s%s", database, *database ? "." : "", table->name);
    if (!column_count(table) || upstream_name_fault(buf_view(&from))) {
        notice(draft, "a table is left out, as it has no columns or a name that cannot be used");
        buf_free(&from);
        return;
    }
    const char *separator = draft->stems.size ? ",\n" : "", *stem = new_stem(draft, table->name);
    buf_printf(&draft->text, "%s    \"ods_%s\": {\n      \"from\": ", separator, stem);
    json_write_string(&draft->text, buf_view(&from));
    buf_free(&from);
    buf_printf(&draft->text, ",\n");
    write_key(draft, table, stem);
    separator = "      \"columns\": {\n";
    COLUMN_EACH (column, table) {
        buf_printf(&draft->text, "%s", separator);
        write_column(draft, table, column);
        separator = ",\n";
    }
    buf_printf(&draft->text, "\n      }\n    }");
    advise(draft, table, stem);
}

static void write_definition(struct draft *draft)
{
    struct survey *survey = &draft->survey;
    buf_printf(&draft->text, "{\n  \"timezone\": \"UTC\",\n  \"sources\": {\n");
    for (size_t i = 0; i < BUF_COUNT(&survey->tables, struct seen_table); i++)
        write_source(draft, &BUF_ITEMS(&survey->tables, struct seen_table)[i]);
    buf_printf(&draft->text, "\n  },\n  \"tables\": {");
    size_t count = BUF_COUNT(&draft->stems, const char *);
    for (size_t i = 0; i < count; i++) {
        const char *stem = BUF_ITEMS(&draft->stems, const char *)[i];
        buf_printf(&draft->text,
                   "%s\n    \"dim_%s\": {\"kind\": \"zipper\", \"source\": \"ods_%s\"}",
                   i ? "," : "", stem, stem);
    }
    buf_printf(&draft->text, "\n  }\n}\n");
    if (!count)
        err_set(survey->err, DW_DATA, "the files hold no rows to go by%s%s",
                survey->unread ? ": " : "", buf_string(&survey->reason));
    if (survey->unread)
        notice(draft, "lines that no definition would take: %llu; the first is %s",
               (unsigned long long)survey->unread, buf_string(&survey->reason));
    notice(draft, "set \"timezone\" to the zone in which your days end, such as Asia/Shanghai: it "
                  "cannot be changed later");
}

dw_status dw_infer(const char *const *paths, size_t count, const dw_reading *reading,
                   const dw_options *options, char **definition, dw_error *err)
{
    err_clear(err);
    *definition = NULL;
    struct zone *utc = NULL;
    if (zone_open("UTC", &utc) != DW_OK)
        err_memory(err);
    struct draft draft = {
        .options = options,
        .survey = {.err = err, .arena.err = err, .tables.err = err, .reason.err = err},
        .stems.err = err,
        .text.err = err,
    };
    draft.survey.rules = (struct value_rules){
        .zone = utc,
        .date_order = reading ? reading->date_order : DW_DATES_YMD,
        .decimal_comma = reading && reading->decimal_comma,
        .arena = &draft.survey.arena,
    };
    struct buf files = {.err = err};
    input_list(paths, count, &draft.survey.arena, &files, err);
    for (size_t i = 0; i < BUF_COUNT(&files, const char *) && !failed(err); i++)
        survey_file(&draft.survey, BUF_ITEMS(&files, const char *)[i], reading);
    if (!failed(err))
        write_definition(&draft);
    buf_byte(&draft.text, '\0');
    if (failed(err))
        buf_free(&draft.text);
    *definition = (char *)draft.text.data;
    buf_free(&files);
    buf_free(&draft.stems);
    survey_free(&draft.survey);
    zone_close(utc);
    return err->code;
}
