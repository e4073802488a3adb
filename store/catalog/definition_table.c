/* The `tables` of a definition. A table picks its columns from an *offer*: its source's columns,
 * then those that its lookups bring. */
#include <strings.h>

#include "catalog/definition.h"
#include "catalog/names.h"

/* The relation of that kind which a string names. */
static const struct relation *named_relation(const struct schema *schema, const struct node *node,
                                             enum relation_kind kind)
{
    const char *name = node_text(node);
    const struct relation *found = name ? schema_find(schema, name) : NULL;
    if (!name || (found && found->kind == kind))
        return found;
    struct buf names = {.err = node->err};
    SCHEMA_EACH (relation, schema) {
        if (relation->kind == kind)
            buf_add(&names, &relation->name, sizeof relation->name);
    }
    if (found)
        node_fail(node, "\"%s\" is a %s, not a %s", name, kind_name(found->kind), kind_name(kind));
    else
        node_unknown(node, kind_name(kind), name, BUF_ITEMS(&names, const char *),
                     BUF_COUNT(&names, const char *));
    buf_free(&names);
    return NULL;
}

static void offer_column(struct buf *offer, const char *name, const struct column *origin,
                         const struct lookup *lookup)
{
    struct column column = {.name = name,
                            .type = origin->type,
                            .in_key = origin->in_key && !lookup,
                            .origin = origin,
                            .lookup = lookup,
                            .tracked = true};
    buf_add(offer, &column, sizeof column);
}

/* A member of an object gives the column a name of its own. */
static const struct column *looked_up_column(const struct node *node, const struct relation *zipper)
{
    if (!node->name)
        return define_listed(node, zipper->columns, zipper->column_count);
    const char *fault = column_name_fault(bytes_text(node->name));
    if (fault)
        node_fail(node, "the name \"%.200s\" %s", node->name, fault);
    return define_named(node, zipper->columns, zipper->column_count);
}

static void offer_looked_up(const struct compiler *compiler, struct buf *offer,
                            const struct node *node, const struct lookup *lookup)
{
    const struct column *origin = looked_up_column(node, lookup->table);
    const char *name = !origin || !node->name
                           ? NULL
                           : arena_string(&compiler->schema->arena, bytes_text(node->name));
    if (!origin || failed(node->err))
        return;
    name = name ? name : origin->name;
    for (size_t i = 0; i < BUF_COUNT(offer, struct column); i++) {
        const struct column *other = BUF_ITEMS(offer, struct column) + i;
        if (strcasecmp(other->name, name) == 0)
            node_fail(node,
                      "%s already gives a column \"%s\"; rename one, with \"columns\": "
                      "{\"new_name\": \"%s\"}",
                      other->lookup ? "an earlier lookup" : "the table's source", other->name,
                      origin->name);
    }
    offer_column(offer, name, origin, lookup);
}

static void define_lookups(const struct compiler *compiler, const struct node *lookups,
                           struct relation *table, struct buf *offer)
{
    if (!lookups->json || !node_list(lookups, 0, DW_LOOKUPS_MAX, "lookups"))
        return;
    table->lookups =
        arena_alloc(&compiler->schema->arena, node_size(lookups) + 1, sizeof(struct lookup));
    NODE_EACH (node, lookups) {
        if (!node_options(&node, WORDS("table", "on", "columns")))
            return;
        struct node zipper = node_member(&node, "table"), taken = node_member(&node, "columns");
        struct lookup *lookup = &table->lookups[table->lookup_count++];
        lookup->table = named_relation(compiler->schema, &zipper, KIND_ZIPPER);
        if (cJSON_IsObject(taken.json) && taken.json->child)
            node_map(&taken, DW_COLUMNS_MAX, "columns");
        else
            node_list(&taken, 1, DW_COLUMNS_MAX, "columns");
        NODE_EACH (column, &taken)
            offer_looked_up(compiler, offer, &column, lookup);
    }
}

static void pick_columns(const struct compiler *compiler, const struct node *node,
                         struct relation *table, const struct buf *offer)
{
    const struct column *offered = BUF_ITEMS(offer, struct column);
    size_t count = BUF_COUNT(offer, struct column);
    struct node list = node_member(node, "columns");
    if (list.json)
        node_list(&list, 1, DW_COLUMNS_MAX, "columns");
    else if (count > DW_COLUMNS_MAX)
        node_fail(node, "%zu columns are over the limit of %d", count, DW_COLUMNS_MAX);
    table->columns = arena_alloc(&compiler->schema->arena, count, sizeof(struct column));
    for (size_t i = 0; !list.json && !failed(node->err) && i < count; i++) {
        define_unreserved(node, table->kind, offered[i].name);
        table->columns[table->column_count++] = offered[i];
    }
    NODE_EACH (item, &list) {
        const struct column *column = define_listed(&item, offered, count);
        if (column && define_unreserved(&item, table->kind, column->name))
            table->columns[table->column_count++] = *column;
    }
    for (size_t i = 0; !failed(node->err) && i < table->source->key_count; i++) {
        const char *name = table->source->key[i]->name;
        table->key[table->key_count++] = relation_column(table, name);
        if (!table->key[i])
            node_fail(&list, "must hold the key column \"%s\"", name);
    }
}

/* A column that a rule names: it must be among those that the table has picked. */
static const struct column *rule_column(const struct node *node, const struct relation *table,
                                        const struct buf *offer)
{
    const struct column *offered =
        define_listed(node, BUF_ITEMS(offer, struct column), BUF_COUNT(offer, struct column));
    const struct column *column = offered ? relation_column(table, offered->name) : NULL;
    if (offered && !column)
        node_fail(node, "\"%s\" must be in the table's \"columns\" too", offered->name);
    return column;
}

static void check_holds_key(const struct node *node, const struct column *column,
                            const struct lookup *lookup)
{
    const struct column *key = lookup->table->key[node->index];
    struct room rooms[2];
    const char *here = type_name(&column->type, &rooms[0]);
    const char *there = type_name(&key->type, &rooms[1]);
    if (column->lookup && column->lookup >= lookup)
        node_fail(node, "\"%s\" must come from the source or from an earlier lookup", column->name);
    else if (column->type.mask != key->type.mask)
        node_fail(node, "\"%s\" must have the same mask as the key %s.%s", column->name,
                  lookup->table->name, key->name);
    else if (strcmp(here, there) != 0)
        node_fail(node, "\"%s\" is %s, but the key %s.%s is %s", column->name, here,
                  lookup->table->name, key->name, there);
}

static void define_on(const struct node *node, const struct relation *table, struct lookup *lookup,
                      const struct buf *offer)
{
    struct node on = node_member(node, "on");
    if (node_list(&on, 1, DW_KEY_COLUMNS_MAX, "columns") &&
        node_size(&on) != lookup->table->key_count)
        node_fail(&on, "must name as many columns as the key of %s has: %zu", lookup->table->name,
                  lookup->table->key_count);
    NODE_EACH (item, &on) {
        lookup->on[item.index] = rule_column(&item, table, offer);
        if (lookup->on[item.index])
            check_holds_key(&item, lookup->on[item.index], lookup);
    }
}

static void define_track(const struct node *track, struct relation *table, const struct buf *offer)
{
    if (!track->json || !node_list(track, 0, DW_COLUMNS_MAX, "columns"))
        return;
    for (size_t i = 0; i < table->column_count; i++)
        table->columns[i].tracked = table->columns[i].in_key;
    NODE_EACH (item, track) {
        const struct column *column = rule_column(&item, table, offer);
        if (column)
            table->columns[column - table->columns].tracked = true;
    }
}

static const struct column *day_column(const struct node *node, const struct relation *table,
                                       const struct buf *offer)
{
    const struct column *column = rule_column(node, table, offer);
    if (column && column->type.id != DW_DATE && column->type.id != DW_TIMESTAMP)
        node_fail(node, "\"%s\" is %s, not a date or a timestamp", column->name,
                  type_name(&column->type, &(struct room){0}));
    return column;
}

static void define_complete_on(const struct compiler *compiler, const struct node *list,
                               struct relation *table, const struct buf *offer)
{
    if (!list->json || !node_list(list, 0, DW_COLUMNS_MAX, "columns"))
        return;
    table->complete_on =
        arena_alloc(&compiler->schema->arena, node_size(list) + 1, sizeof(struct column *));
    NODE_EACH (item, list)
        table->complete_on[table->complete_count++] = day_column(&item, table, offer);
}

static void refuse_unless(const struct node *option, const struct relation *table,
                          enum relation_kind kind)
{
    if (option->json && table->kind != kind)
        node_fail(option, "is only for a %s table", kind_name(kind));
}

static void list_reads(const struct compiler *compiler, struct relation *table)
{
    table->reads =
        arena_alloc(&compiler->schema->arena, table->lookup_count + 1, sizeof(struct relation *));
    if (!table->reads)
        return;
    table->reads[table->read_count++] = table->source;
    for (size_t i = 0; i < table->lookup_count; i++)
        table->reads[table->read_count++] = table->lookups[i].table;
}

static void define_folded(const struct compiler *compiler, const struct node *node,
                          struct relation *table)
{
    if (!node_options(node, WORDS("kind", "source", "columns", "nulls", "track", "lookups",
                                  "complete_on", "starts_on")))
        return;
    struct node source = node_member(node, "source"), nulls = node_member(node, "nulls");
    struct node track = node_member(node, "track"), lookups = node_member(node, "lookups");
    struct node complete_on = node_member(node, "complete_on");
    struct node starts_on = node_member(node, "starts_on");
    refuse_unless(&starts_on, table, KIND_ZIPPER);
    refuse_unless(&track, table, KIND_ZIPPER);
    refuse_unless(&lookups, table, KIND_SNAPSHOT);
    refuse_unless(&complete_on, table, KIND_SNAPSHOT);
    table->keep_on_null =
        node_choice(&nulls, WORDS("replace", "keep"), table->kind == KIND_SNAPSHOT);
    table->source = named_relation(compiler->schema, &source, KIND_SOURCE);
    if (!table->source)
        return;

    struct buf offer = {.err = node->err};
    for (size_t i = 0; i < table->source->column_count; i++)
        offer_column(&offer, table->source->columns[i].name, &table->source->columns[i], NULL);
    define_lookups(compiler, &lookups, table, &offer);
    pick_columns(compiler, node, table, &offer);
    NODE_EACH (lookup, &lookups)
        define_on(&lookup, table, &table->lookups[lookup.index], &offer);
    define_track(&track, table, &offer);
    define_complete_on(compiler, &complete_on, table, &offer);
    if (starts_on.json && !failed(node->err))
        table->starts_on = day_column(&starts_on, table, &offer);
    list_reads(compiler, table);
    buf_free(&offer);
}

/* The kinds of table, in the order in which they are defined, wherever they stand in the file: a
 * snapshot takes columns from the zippers that it looks up. */
static const struct definer {
    enum relation_kind kind;
    void (*define)(const struct compiler *compiler, const struct node *node,
                   struct relation *table);
} definers[] = {{KIND_ZIPPER, define_folded},
                {KIND_SNAPSHOT, define_folded},
                {KIND_VIEW, define_view},
                {KIND_SQL, define_sql_table}};

/* NULL on failure. */
static const struct definer *definer_of(const struct node *node)
{
    if (!node_options(node, WORDS("kind", "source", "columns", "nulls", "track", "lookups",
                                  "complete_on", "starts_on", "sql", "key", "first_day")))
        return NULL;
    const char *names[COUNT_OF(definers)];
    for (size_t i = 0; i < COUNT_OF(definers); i++)
        names[i] = kind_name(definers[i].kind);
    struct node kind = node_member(node, "kind");
    size_t chosen = node_text(&kind) ? node_choice(&kind, names, COUNT_OF(names), 0) : 0;
    return failed(node->err) ? NULL : &definers[chosen];
}

void define_tables(const struct compiler *compiler, const struct node *tables)
{
    for (const struct definer *turn = definers; turn < definers + COUNT_OF(definers); turn++) {
        NODE_EACH (node, tables) {
            struct relation *table =
                definer_of(&node) == turn ? define_relation(compiler, &node, turn->kind) : NULL;
            if (table)
                turn->define(compiler, &node, table);
        }
    }
    if (!failed(tables->err))
        schema_order(compiler->schema);
}
