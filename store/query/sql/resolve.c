#include "query/sql/resolve.h"

#include <strings.h>

bool resolve_columns(const struct relation *table, const struct statement *statement,
                     size_t places[DW_COLUMNS_MAX], dw_error *err)
{
    for (size_t i = 0; i < table->column_count; i++)
        places[i] = statement->width;
    for (size_t place = 0; place < statement->width; place++) {
        const char *name = statement->names[place];
        size_t i = 0;
        while (i < table->column_count && strcasecmp(table->columns[i].name, name) != 0)
            i++;
        if (i == table->column_count || places[i] != statement->width)
            return err_set(err, DW_USAGE,
                           "the result's column '%.200s' is %s in \"columns\"; AS names a column",
                           name, i == table->column_count ? "not" : "only once");
        places[i] = place;
    }
    for (size_t i = 0; i < table->column_count; i++)
        if (places[i] == statement->width)
            return err_set(err, DW_USAGE, "the result has no column '%s'", table->columns[i].name);
    return true;
}

/* The statement has seen copies of the schema's relations, and live tables that it lacks. */
static void keep_reads(struct schema *schema, struct relation *table,
                       const struct statement *statement)
{
    table->reads =
        arena_alloc(&schema->arena, statement->read_count + 1, sizeof(struct relation *));
    for (size_t i = 0; table->reads && i < statement->read_count; i++) {
        const struct relation *read = schema_find(schema, statement->reads[i]->name);
        if (read && read != table)
            table->reads[table->read_count++] = read;
    }
}

static void resolve(struct txn *txn, struct schema *schema, struct relation *table)
{
    size_t places[DW_COLUMNS_MAX];
    bool is_view = relation_is_view(table);
    const struct relation *seen = schema_find(txn->schema, table->name);
    struct statement *statement =
        is_view
            ? statement_open_view(txn, seen, NULL, 0, DW_DAY_NONE)
            : statement_open(txn, &(struct statement_options){.sql = table->sql, .table = seen});
    if (statement && (is_view || resolve_columns(table, statement, places, txn->err)))
        keep_reads(schema, table, statement);
    statement_close(statement);
    if (txn->err->code == DW_USAGE)
        err_wrap(txn->err, "definition: tables.%s.sql", table->name);
}

bool resolve_statements(struct schema *schema, const struct schema *stored, dw_error *err)
{
    struct buf relations = {.err = err};
    buf_add(&relations, schema->relations, schema->relation_count * sizeof(struct relation));
    for (size_t i = 0; stored && i < stored->relation_count; i++)
        if (stored->relations[i].kind == KIND_LIVE)
            buf_add(&relations, &stored->relations[i], sizeof(struct relation));
    struct schema seen = {.zone = schema->zone,
                          .relations = BUF_ITEMS(&relations, struct relation),
                          .relation_count = BUF_COUNT(&relations, struct relation)};
    struct txn txn = {.schema = &seen, .err = err};
    for (size_t i = 0; i < schema->relation_count && !failed(err); i++)
        if (schema->relations[i].sql)
            resolve(&txn, schema, &schema->relations[i]);
    buf_free(&relations);

    const struct relation *circle = failed(err) ? NULL : schema_order(schema);
    if (circle)
        err_set(err, DW_USAGE, "definition: tables.%s.sql: it reads itself through other tables",
                circle->name);
    return !failed(err);
}
