/* Orders a schema's tables by what they read, with a depth-first search. */
#include "catalog/schema.h"

enum mark { UNSEEN, ON_PATH, ORDERED };

struct search {
    struct schema *schema;
    uint8_t *marks; /* an enum mark for each relation */
};

/* Appends the table after all that it reads. Returns a table of a circle, or NULL. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a definition has tables */
static const struct relation *visit(struct search *search, const struct relation *table)
{
    struct schema *schema = search->schema;
    uint8_t *mark = &search->marks[table - schema->relations];
    if (*mark == ON_PATH)
        return table;
    if (*mark == ORDERED || !relation_is_table(table))
        return NULL;
    *mark = ON_PATH;
    for (size_t i = 0; i < table->read_count; i++) {
        const struct relation *circle = visit(search, table->reads[i]);
        if (circle)
            return circle;
    }
    *mark = ORDERED;
    schema->order[schema->table_count++] = table;
    return NULL;
}

const struct relation *schema_order(struct schema *schema)
{
    size_t room = schema->relation_count + 1;
    struct search search = {schema, arena_alloc(&schema->arena, room, 1)};
    schema->order = arena_alloc(&schema->arena, room, sizeof(struct relation *));
    schema->table_count = 0;
    const struct relation *circle = NULL;
    for (size_t i = 0; i < schema->relation_count && search.marks && schema->order && !circle; i++)
        circle = visit(&search, &schema->relations[i]);
    return circle;
}
