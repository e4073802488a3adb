/* Views and SQL tables in a definition. Their statements are only text here: query/sql/resolve.h
 * compiles them. */
#include "base/day.h"
#include "catalog/definition.h"

enum { SQL_LINES_MAX = 100000 };

static void define_statement(const struct compiler *compiler, const struct node *node,
                             struct relation *table)
{
    struct node sql = node_member(node, "sql");
    struct buf text = {.err = node->err};
    if (!cJSON_IsArray(sql.json)) {
        const char *whole = node_text(&sql);
        buf_printf(&text, "%s", whole ? whole : "");
    } else if (node_list(&sql, 1, SQL_LINES_MAX, "lines")) {
        NODE_EACH (item, &sql) {
            const char *line = node_text(&item);
            buf_printf(&text, "%s%s", item.index ? "\n" : "", line ? line : "");
        }
    }
    table->sql = arena_string(&compiler->schema->arena, bytes_text(buf_string(&text)));
    buf_free(&text);
}

void define_view(const struct compiler *compiler, const struct node *node, struct relation *table)
{
    if (node_options(node, WORDS("kind", "sql")))
        define_statement(compiler, node, table);
}

static void define_first_day(const struct node *node, struct relation *table)
{
    const char *text = node->json ? node_text(node) : NULL;
    table->first_day = text ? day_of_text(bytes_text(text)) : DW_DAY_NONE;
    if (text && (table->first_day == DW_DAY_NONE || table->first_day == DW_DAY_OPEN))
        node_fail(node, "\"%.200s\" is no day, such as 2020-06-14", text);
}

void define_sql_table(const struct compiler *compiler, const struct node *node,
                      struct relation *table)
{
    if (!node_options(node, WORDS("kind", "sql", "key", "columns", "first_day")))
        return;
    struct node columns = node_member(node, "columns"), key = node_member(node, "key");
    struct node first_day = node_member(node, "first_day");
    define_statement(compiler, node, table);
    NODE_EACH (column, &columns)
        node_text(&column); /* a type alone: a column's other options are about input */
    define_columns(compiler, &columns, table);
    define_key(&key, 0, table);
    define_first_day(&first_day, table);
}
