/* `_create.sql`. It has no comments, since some clients split a script at every semicolon. */
#include "transfer/export.h"

#include "query/shown.h"
#include "query/sql/statement.h"

/* Hive's reader takes `\n` and `\r` for line breaks, and any other escaped byte for itself. */
static const char hive_text[] =
    "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'\n"
    "WITH SERDEPROPERTIES (\n"
    "  'field.delim' = '\\001',\n"
    "  'escape.delim' = '\\\\',\n"
    "  'serialization.escape.crlf' = 'true'\n"
    ")\n"
    "STORED AS TEXTFILE\n";

/* Spark only: Hive cannot read a line break in CSV. An empty field is NULL whatever `nullValue` is;
 * with the default, "" would be NULL too. */
static const char spark_csv[] =
    "USING csv\n"
    "OPTIONS (header 'true', multiLine 'true', lineSep '\\n', escape '\"', nullValue '\\000',\n"
    "  mode 'FAILFAST')\n";

static void add_name(struct buf *out, const char *name)
{
    buf_byte(out, '`');
    for (; *name; name++) {
        if (*name == '`')
            buf_byte(out, '`');
        buf_byte(out, (uint8_t)*name);
    }
    buf_byte(out, '`');
}

static void add_string(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("'\\;$", *text) || (uint8_t)*text < ' ')
            buf_printf(out, "\\%03o", *text);
        else
            buf_byte(out, (uint8_t)*text);
    }
}

static void add_column(struct buf *out, size_t index, const char *name, struct type type)
{
    static const char *const names[] = {
        [DW_NULL] = "STRING",         [DW_INT] = "BIGINT",  [DW_FLOAT] = "DOUBLE",
        [DW_BOOL] = "BOOLEAN",        [DW_TEXT] = "STRING", [DW_DATE] = "DATE",
        [DW_TIMESTAMP] = "TIMESTAMP", [DW_JSON] = "STRING"};
    buf_printf(out, "%s\n  ", index ? "," : "");
    add_name(out, name);
    if (type.id == DW_DECIMAL)
        buf_printf(out, " DECIMAL(%d,%d)", type.precision, type.scale);
    else
        buf_printf(out, " %s", names[type.id]);
}

static void add_stored_columns(struct buf *out, const struct relation *relation)
{
    for (size_t i = 0; i < shown_width(relation) && shown_role(relation, i) != SHOWN_DT; i++) {
        enum shown shown = shown_role(relation, i);
        /* 9999-99-99 is no DATE. */
        struct type added = {.id = shown == SHOWN_TIME ? DW_TIMESTAMP : DW_TEXT};
        add_column(out, i, shown_name(relation, i),
                   shown == SHOWN_COLUMN ? relation->columns[i].type : added);
    }
}

static void add_view_columns(struct buf *out, struct txn *txn, const struct relation *view)
{
    struct statement *statement = statement_open_view(txn, view, NULL, 0, DW_DAY_NONE);
    for (size_t i = 0; statement && i < statement->width; i++) {
        dw_column column = statement->columns[i];
        add_column(out, i, statement->names[i],
                   (struct type){.id = column.type,
                                 .precision = (uint8_t)column.precision,
                                 .scale = (uint8_t)column.scale});
    }
    statement_close(statement);
}

void export_declare(struct txn *txn, const struct relation *relation, dw_format format,
                    const char *location, struct buf *out)
{
    const char *dot = strchr(relation->name, '.');
    const char *name = dot ? dot + 1 : relation->name;
    bool csv = format == DW_FORMAT_CSV, by_day = !relation_is_view(relation);
    buf_printf(out, "CREATE %sTABLE `%s` (", csv ? "" : "EXTERNAL ", name);
    if (by_day)
        add_stored_columns(out, relation);
    else
        add_view_columns(out, txn, relation);
    if (!by_day)
        buf_printf(out, "\n)\n%s", csv ? spark_csv : hive_text);
    else if (csv)
        buf_printf(out, ",\n  `dt` STRING\n)\n%sPARTITIONED BY (`dt`)\n", spark_csv);
    else
        buf_printf(out, "\n)\nPARTITIONED BY (`dt` STRING)\n%s", hive_text);
    buf_printf(out, "LOCATION 'file://");
    add_string(out, location);
    buf_printf(out, "';\n");
    if (by_day)
        buf_printf(out, "MSCK REPAIR TABLE `%s`;\n", name);
}
