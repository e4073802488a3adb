/* Compiles a definition. docs/definition.md has its rules. */
#ifndef CATALOG_DEFINITION_H
#define CATALOG_DEFINITION_H

#include "catalog/document.h"
#include "catalog/schema.h"

/* A schema whose columns have no slots yet, or NULL (DW_USAGE for a fault, with its path). */
struct schema *definition_check(struct bytes text, dw_error *err);

/* The same for a definition that passed before: every process does this, so the checks that compare
 * all names with each other are left out. `relations` has room for `spare` more. */
struct schema *definition_compile(struct bytes text, size_t spare, dw_error *err);

/* ---- Between definition.c, which reads sources, definition_table.c and definition_sql.c ---- */

struct compiler {
    struct schema *schema;
    bool thorough;
};

/* Adds a source or a table, named as the node is. NULL on failure. */
struct relation *define_relation(const struct compiler *compiler, const struct node *node,
                                 enum relation_kind kind);

/* The column among `columns` that a string names; and the same in a list, if no earlier string
 * there did. */
const struct column *define_named(const struct node *node, const struct column *columns,
                                  size_t count);
const struct column *define_listed(const struct node *node, const struct column *columns,
                                   size_t count);

/* Fails if dwctl itself adds a column of that name to rows of this kind. */
bool define_unreserved(const struct node *node, enum relation_kind kind, const char *name);

/* A source's or a SQL table's own columns, and a key of at least so many. */
void define_columns(const struct compiler *compiler, const struct node *columns,
                    struct relation *relation);
void define_key(const struct node *key, size_t least, struct relation *relation);

void define_tables(const struct compiler *compiler, const struct node *tables);
void define_view(const struct compiler *compiler, const struct node *node, struct relation *table);
void define_sql_table(const struct compiler *compiler, const struct node *node,
                      struct relation *table);

#endif
