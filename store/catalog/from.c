/* Which upstream tables a `from` takes. It is `table`, `database.table`, `schema.table` or
 * `database.schema.table`, and is kept as two patterns, cut at its first dot. */
#include <strings.h>

#include "catalog/schema.h"

/* After a mismatch only the last star need take one more byte: earlier ones gain nothing by it. */
bool pattern_matches(struct bytes pattern, struct bytes text)
{
    size_t p = 0, t = 0, after_star = 0, star_took = 0;
    while (t < text.size) {
        if (p < pattern.size && pattern.data[p] == '*') {
            after_star = ++p;
            star_took = t;
        } else if (p < pattern.size && pattern.data[p] == text.data[t]) {
            p++;
            t++;
        } else if (after_star) {
            p = after_star;
            t = ++star_took;
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*')
        p++;
    return p == pattern.size;
}

/* `pattern` is what follows the first dot. A NULL `schema` is any. */
static bool names_table(const char *pattern, const char *schema, const char *table)
{
    const char *dot = strchr(pattern, '.');
    if (pattern_matches(bytes_text(pattern), bytes_text(table)))
        return true;
    if (!dot || !pattern_matches(bytes_text(dot + 1), bytes_text(table)))
        return false;
    return !schema || (*schema && pattern_matches(bytes_of(pattern, (size_t)(dot - pattern)),
                                                  bytes_text(schema)));
}

/* `first` is what stands before the first dot, if there is one. */
static bool takes(struct bytes first, const char *rest, bool first_may_be_schema,
                  const struct upstream_table *table)
{
    if (!first.data || !table->database || pattern_matches(first, bytes_text(table->database)))
        return names_table(rest, table->schema, table->name);
    return first_may_be_schema && table->schema && *table->schema &&
           pattern_matches(first, bytes_text(table->schema)) && names_table(rest, "", table->name);
}

bool relation_is_fed(const struct relation *relation, const struct upstream_table *table)
{
    /* To 1.0.0 two parts meant a database, and its sources are not to gain tables. */
    bool is_old_source = relation->kind == KIND_SOURCE && relation->made_in_format_1;
    const char *first = relation->from_database;
    return relation->from_table && takes(first ? bytes_text(first) : (struct bytes){0},
                                         relation->from_table, !is_old_source, table);
}

bool relation_takes(const struct relation *relation, const char *database, const char *table)
{
    return relation_is_fed(relation, &(struct upstream_table){database, NULL, table});
}

bool relation_is_sharded(const struct relation *relation)
{
    return strchr(relation->from_table, '*') ||
           (relation->from_database && strchr(relation->from_database, '*'));
}

bool schema_routes_from(const struct schema *schema, const struct upstream_table *table)
{
    for (size_t i = 0; i < schema->routes_from_count; i++) {
        const char *name = schema->routes_from[i];
        const char *dot = strchr(name, '.');
        if (dot ? takes(bytes_of(name, (size_t)(dot - name)), dot + 1, true, table)
                : names_table(name, "", table->name))
            return true;
    }
    return false;
}

bool column_is_spelled(const struct column *column, const char *name)
{
    const char *spelling;
    for (size_t i = 0; (spelling = column_spelling(column, i)); i++) {
        if (strcasecmp(name, spelling) == 0)
            return true;
    }
    return false;
}

enum mask schema_live_mask(const struct schema *schema, const char *table, const char *name)
{
    enum mask mask = MASK_NONE;
    SCHEMA_EACH (source, schema) {
        if (source->kind != KIND_SOURCE)
            break;
        const char *dot = strrchr(table, '.'); /* a route may name a schema too */
        if (!relation_takes(source, NULL, table) && !(dot && relation_takes(source, NULL, dot + 1)))
            continue;
        for (size_t i = 0; i < source->column_count; i++) {
            const struct column *column = &source->columns[i];
            bool named = column_is_spelled(column, name) ||
                         (column->was && strcasecmp(name, column->was) == 0);
            if (named && column->type.mask > mask)
                mask = column->type.mask;
        }
    }
    return mask;
}
