/* dw_infer: a survey of sample files, written out as a definition and as what to check in it. */
#include <strings.h>

#include "read/draft/draft.h"
#include "read/draft/survey.h"
#include "read/input.h"

#define COLUMN_EACH(column, table)                                                                 \
    for (const struct seen_column *(column) = BUF_ITEMS(&(table)->columns, struct seen_column);    \
         (column) &&                                                                               \
         (column) < BUF_ITEMS(&(table)->columns, struct seen_column) + column_count(table);        \
         (column)++)

static const char *const timelike[] = {"*date*", "*time*", "*day", "*_at", "*_on", NULL};

static size_t column_count(const struct seen_table *table)
{
    return BUF_COUNT(&table->columns, struct seen_column);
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

/* Fills `key` with the columns that the producer names, or else with a guess. Returns how many. */
static size_t choose_key(dw_draft *draft, const struct seen_table *table,
                         const struct seen_column *key[DW_KEY_COLUMNS_MAX])
{
    size_t count = 0;
    bool named = table->key_count;
    for (; named && count < table->key_count; count++) {
        key[count] = find_column(table, table->key[count]);
        named = key[count];
        for (size_t i = 0; i < count; i++)
            named = named && key[i] != key[count];
    }
    if (named)
        return count;
    key[0] = guess_key(table);
    if (key[0])
        draft_notice(draft, "ods_%s: %scheck the key, which is a guess: \"%s\"", draft->stem,
                     table->created ? "the table has no primary key; " : "", key[0]->name);
    return key[0] != NULL;
}

static bool is_numbered(const struct seen_column *column)
{
    return !column->name[strspn(column->name, "0123456789-./: ")];
}

static bool is_empty(const struct seen_column *column)
{
    return !column->guess.values && !guess_is_declared(&column->guess);
}

static bool is_decimal(const struct seen_column *column)
{
    return guess_type(&column->guess).id == DW_DECIMAL && !guess_is_declared(&column->guess);
}

static bool may_count_time(const struct seen_column *column)
{
    return column->guess.counts_time && name_fits(column->name, timelike);
}

static bool is_rounded(const struct seen_column *column)
{
    return column->rounded;
}

static bool is_left_out(const struct seen_column *column)
{
    return column->left_out;
}

static const struct {
    bool (*holds)(const struct seen_column *column);
    const char *advice;
} checks[] = {
    {is_numbered, "these names look like values; if the file has no header, add one"},
    {is_empty, "these have no value in the sample, and are drafted as text"},
    {is_decimal, "these keep the decimal places of the sample, and would round further ones"},
    {may_count_time, "Debezium sends days and times as numbers; make these date or timestamp if "
                     "they are"},
    {is_rounded, "these are FLOAT, of which a dump keeps only six digits"},
    {is_left_out, "the dump has no values for these, as for generated columns"},
};

static void advise(dw_draft *draft, const struct seen_table *table)
{
    const char *stem = draft->stem;
    struct buf names = {.err = &draft->err};
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        names.size = 0;
        COLUMN_EACH (column, table) {
            if (checks[i].holds(column))
                buf_printf(&names, "%s%s", names.size ? ", " : "", column->name);
        }
        if (names.size)
            draft_notice(draft, "ods_%s: %s: %s", stem, checks[i].advice, buf_string(&names));
    }
    buf_free(&names);
    COLUMN_EACH (column, table) {
        if (column->guess.doubt && !guess_is_declared(&column->guess))
            draft_notice(draft, "ods_%s: %s is text, as %s", stem, column->name,
                         column->guess.doubt);
    }
    if (table->deletes)
        draft_notice(draft, "ods_%s: deleted rows stay, unless you add \"deletes\": \"apply\"",
                     stem);
}

static void start_table(dw_draft *draft, const struct seen_table *table)
{
    /* `from` is cut at its first dot, so a database that has one cannot be named. */
    const char *database = strchr(table->database, '.') ? "" : table->database;
    const char *any = strchr(table->name, '.') ? "*" : "";
    database = *database ? database : any;
    struct buf from = {.err = &draft->err};
    buf_printf(&from, "%s%s%s", database, *database ? "." : "", table->name);
    dw_draft_table(draft, buf_string(&from), table->name);
    buf_free(&from);
    draft->apply_deletes = table->created; /* so that the next dump can be ingested as full */
}

static void add_table(dw_draft *draft, const struct seen_table *table)
{
    const struct seen_column *key[DW_KEY_COLUMNS_MAX];
    start_table(draft, table);
    size_t key_count = choose_key(draft, table, key);
    COLUMN_EACH (column, table) {
        struct type type = guess_type(&column->guess);
        size_t place = key_count;
        while (place && key[place - 1] != column)
            place--;
        dw_draft_column(draft, column->name, type_name(&type, &(struct room){0}), place, NULL);
    }
    if (draft_end_table(draft))
        advise(draft, table);
}

static void add_tables(dw_draft *draft, struct survey *survey)
{
    for (size_t i = 0; i < BUF_COUNT(&survey->tables, struct seen_table); i++)
        add_table(draft, &BUF_ITEMS(&survey->tables, struct seen_table)[i]);
    if (!draft->stems.size)
        err_set(&draft->err, DW_DATA, "the files hold no rows to go by%s%s",
                survey->unread ? ": " : "", buf_string(&survey->reason));
    if (survey->unread)
        draft_notice(draft, "lines that no definition would take: %llu; the first is %s",
                     (unsigned long long)survey->unread, buf_string(&survey->reason));
}

static void draft_files(dw_draft *draft, const char *const *paths, size_t count,
                        const dw_reading *reading)
{
    dw_error *err = &draft->err;
    struct zone *utc = NULL;
    if (zone_open("UTC", &utc) != DW_OK)
        err_memory(err);
    struct survey survey = {.err = err, .arena.err = err, .tables.err = err, .reason.err = err};
    survey.rules = (struct value_rules){
        .zone = utc,
        .date_order = reading ? reading->date_order : DW_DATES_YMD,
        .decimal_comma = reading && reading->decimal_comma,
        .arena = &survey.arena,
    };
    struct buf files = {.err = err};
    input_list(paths, count, &survey.arena, &files, err);
    for (size_t i = 0; i < BUF_COUNT(&files, const char *) && !failed(err); i++)
        survey_file(&survey, BUF_ITEMS(&files, const char *)[i], reading);
    if (!failed(err))
        add_tables(draft, &survey);
    buf_free(&files);
    survey_free(&survey);
    zone_close(utc);
}

dw_status dw_infer(const char *const *paths, size_t count, const dw_reading *reading,
                   const dw_options *options, char **definition, dw_error *err)
{
    dw_draft *draft;
    *definition = NULL;
    if (dw_draft_open(options, &draft, err) != DW_OK)
        return err->code;
    draft_files(draft, paths, count, reading);
    dw_draft_finish(draft, NULL, definition, err);
    dw_draft_close(draft);
    return err->code;
}
