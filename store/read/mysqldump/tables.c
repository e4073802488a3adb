/* A dump's tables: their columns and keys, and the forms of their INSERTs. Of a definition only
 * what bears on rows is read; the rest is passed over, whatever it is. */
#include <strings.h>

#include "base/hash.h"
#include "read/mysqldump/script.h"

/* Bounds on what a file can make us remember. The second is MySQL's own. */
enum { TABLES_MAX = 20000, COLUMNS_MAX = 4096, INSERT_FORMS_MAX = 2 * TABLES_MAX };

static const char *keep(struct script *script, const char *text)
{
    const char *kept = arena_string(&script->arena, bytes_text(text));
    return kept ? kept : "";
}

static struct dump_table *find_table(struct script *script, const char *database, const char *name)
{
    uint64_t hash = hash_bytes(bytes_text(name), hash_bytes(bytes_text(database), 0));
    struct dump_table **tables = BUF_ITEMS(&script->tables, struct dump_table *);
    size_t count = BUF_COUNT(&script->tables, struct dump_table *);
    for (size_t i = count; i--;) {
        if (tables[i]->hash == hash)
            return tables[i];
    }
    if (count == TABLES_MAX)
        err_set(script->err, DW_DATA, "more than the limit of %d tables", TABLES_MAX);
    struct dump_table *table = arena_alloc(&script->arena, 1, sizeof *table);
    if (failed(script->err))
        return NULL;
    *table = (struct dump_table){keep(script, database), keep(script, name), hash, .dropped = true};
    buf_add(&script->tables, &table, sizeof(struct dump_table *));
    return failed(script->err) ? NULL : table;
}

/* Takes `table` or `database.table`. A table that is new counts as dropped until it is created. */
static struct dump_table *take_table(struct script *script, struct lexer *lexer)
{
    struct buf database = {.err = script->err};
    const char *name = script_take_name(script, lexer);
    bool qualified = name && lexer_take_symbol(lexer, '.');
    if (qualified) {
        buf_printf(&database, "%s", name);
        name = script_take_name(script, lexer);
    }
    script->last =
        name && *name
            ? find_table(script, qualified ? buf_string(&database) : script->database, name)
            : NULL;
    buf_free(&database);
    return script->last;
}

static struct dump_column *find_column(const struct dump_table *table, const char *name)
{
    for (size_t i = 0; name && i < table->column_count; i++) {
        if (!strcasecmp((const char *)table->columns[i].name.data, name))
            return &table->columns[i];
    }
    return NULL;
}

static void add_column(struct script *script, struct buf *columns, const struct dump_column *column)
{
    if (BUF_COUNT(columns, struct dump_column) == COLUMNS_MAX)
        err_set(script->err, DW_DATA, "more than the limit of %d columns", COLUMNS_MAX);
    else
        buf_add(columns, column, sizeof *column);
}

/* Moves the columns into the arena. */
static struct dump_column *keep_columns(struct script *script, struct buf *columns, size_t *count)
{
    *count = BUF_COUNT(columns, struct dump_column);
    struct dump_column *kept = *count ? arena_alloc(&script->arena, *count, sizeof *kept) : NULL;
    if (kept)
        memcpy(kept, columns->data, columns->size);
    else
        *count = 0;
    buf_free(columns);
    return kept;
}

/* ---- The items of CREATE TABLE and ALTER TABLE ---- */

static bool item_ended(const struct lexer *lexer)
{
    return lexer_done(lexer) || lexer_at_symbol(lexer, ',') || lexer_at_symbol(lexer, ')');
}

/* Moves to the next item of a list; false if there is none. */
static bool next_item(struct lexer *lexer)
{
    while (!item_ended(lexer))
        lexer_skip(lexer);
    return lexer_take_symbol(lexer, ',');
}

/* A primary key replaces any other. Of unique keys, the first with no NULLs is kept. */
static void offer_key(struct dump_table *table, struct dump_column *const *key, size_t count,
                      bool primary)
{
    bool usable = count <= DW_KEY_COLUMNS_MAX && (primary || !table->key_count);
    for (size_t i = 0; usable && i < count; i++)
        usable = key[i] && (primary || key[i]->not_null);
    for (size_t i = 0; usable && i < count; i++)
        table->key[i] = (const char *)key[i]->name.data;
    table->key_count = usable ? count : table->key_count;
}

/* Reads the item if it is a primary or a unique key. */
static void read_key(struct script *script, struct dump_table *table, struct lexer *lexer)
{
    if (lexer_take(lexer, "constraint") && !lexer_at(lexer, "primary unique"))
        lexer_skip(lexer);
    bool primary = lexer_at(lexer, "primary");
    if (!primary && !lexer_at(lexer, "unique"))
        return;
    while (!item_ended(lexer) && !lexer_at_symbol(lexer, '('))
        lexer_next(lexer);
    struct lexer list = *lexer;
    struct dump_column *key[DW_KEY_COLUMNS_MAX + 1];
    size_t count = 0;
    for (bool more = lexer_take_symbol(&list, '('); more && count < COUNT_OF(key);
         more = next_item(&list))
        key[count++] = find_column(table, script_take_name(script, &list));
    if (count)
        offer_key(table, key, count, primary);
}

static bool at_column(const struct lexer *lexer)
{
    struct lexer second = *lexer;
    lexer_skip(&second);
    return !lexer_at(lexer, "primary unique key index fulltext spatial constraint foreign check "
                            "like select") &&
           !(lexer_at(lexer, "period vector") && lexer_at(&second, "for key index"));
}

/* Takes `CHARACTER SET = name` or `CHARSET name`, if that comes next. */
static bool take_charset(struct lexer *lexer, const struct charset **charset)
{
    if (!lexer_take(lexer, "character charset"))
        return false;
    lexer_take(lexer, "set");
    lexer_take_symbol(lexer, '=');
    *charset = charset_find(lexer->text);
    return true;
}

static void read_type(struct lexer *lexer, struct dump_column *column,
                      const struct charset *table_charset)
{
    const uint8_t *start = lexer->text.data;
    bool is_text = lexer_at(lexer, "char varchar tinytext text mediumtext longtext enum set");
    do
        lexer_skip(lexer);
    while (lexer_at_symbol(lexer, '(') || lexer_at(lexer, "precision signed unsigned zerofill"));
    column->typed = true;
    column->type = mysql_type_of(bytes_of(start, (size_t)(lexer->text.data - start)));
    column->charset = is_text ? table_charset : charset_utf8;
}

static void read_column(struct script *script, struct lexer *lexer, struct buf *columns,
                        const struct charset *table_charset)
{
    const char *name = script_take_name(script, lexer);
    if (!name || item_ended(lexer))
        return;
    struct dump_column column = {.name = bytes_text(keep(script, name))};
    read_type(lexer, &column, table_charset);
    while (!item_ended(lexer)) {
        column.invisible |= lexer_at(lexer, "invisible");
        if (lexer_take(lexer, "not"))
            column.not_null |= lexer_at(lexer, "null");
        else if (!take_charset(lexer, &column.charset))
            lexer_skip(lexer);
    }
    add_column(script, columns, &column);
}

/* Reads a column's item for a key that is declared in it. */
static void read_inline_key(struct script *script, struct dump_table *table, struct lexer *lexer)
{
    struct dump_column *column = find_column(table, script_take_name(script, lexer));
    for (; !item_ended(lexer); lexer_skip(lexer)) {
        if (lexer_at(lexer, "primary unique"))
            offer_key(table, &column, 1, lexer_at(lexer, "primary"));
    }
}

/* The lexer stands on the list of items, which the table's options follow. */
static const struct charset *default_charset(struct lexer lexer)
{
    const struct charset *charset = charset_utf8;
    while (!lexer_done(&lexer) && !take_charset(&lexer, &charset))
        lexer_skip(&lexer);
    return charset;
}

void tables_create(struct script *script, struct lexer *lexer)
{
    while (lexer_take(lexer, "if not exists"))
        continue;
    struct dump_table *table = take_table(script, lexer);
    const struct charset *charset = default_charset(*lexer);
    if (!table || !lexer_take_symbol(lexer, '('))
        return;
    struct lexer keys = *lexer;
    struct buf columns = {.err = script->err};
    do {
        if (at_column(lexer))
            read_column(script, lexer, &columns, charset);
    } while (!failed(script->err) && next_item(lexer));
    *table = (struct dump_table){table->database, table->name, table->hash, .rows = table->rows};
    table->columns = keep_columns(script, &columns, &table->column_count);
    do
        (at_column(&keys) ? read_inline_key : read_key)(script, table, &keys);
    while (!failed(script->err) && next_item(&keys));
}

void tables_alter(struct script *script, struct lexer *lexer)
{
    struct dump_table *table = take_table(script, lexer);
    for (bool more = table; more; more = next_item(lexer)) {
        if (lexer_take(lexer, "add"))
            read_key(script, table, lexer);
        for (; !item_ended(lexer); lexer_skip(lexer)) {
            table->reordered |= lexer_at(lexer, "first after");
            table->inserts = table->reordered ? NULL : table->inserts;
        }
    }
}

void tables_drop(struct script *script, struct lexer *lexer)
{
    while (lexer_take(lexer, "if exists"))
        continue;
    do {
        struct dump_table *table = take_table(script, lexer);
        if (table && !table->rows)
            table->dropped = true;
    } while (lexer_take_symbol(lexer, ','));
}

/* ---- INSERT ---- */

/* An INSERT that names no columns has those that are not invisible. */
static void list_columns(struct script *script, struct dump_table *table, struct lexer *lexer,
                         struct buf *columns)
{
    bool named = lexer_take_symbol(lexer, '(');
    for (size_t i = 0; !named && !table->reordered && i < table->column_count; i++) {
        table->columns[i].inserted |= !table->columns[i].invisible;
        if (!table->columns[i].invisible)
            add_column(script, columns, &table->columns[i]);
    }
    for (const char *name; named && (name = script_take_name(script, lexer));) {
        struct dump_column *known = find_column(table, name);
        if (known)
            known->inserted = true;
        add_column(script, columns,
                   known ? known
                         : &(struct dump_column){.name = bytes_text(keep(script, name)),
                                                 .charset = charset_utf8});
        named = next_item(lexer);
    }
    if (!columns->size)
        err_set(script->err, DW_DATA,
                "the columns of %s are not known: dump it with its CREATE TABLE, or with "
                "--complete-insert",
                table->name);
}

static bool is_current(const struct script *script, const struct dump_insert *insert)
{
    return insert->syntax.charset == script->syntax.charset &&
           insert->syntax.plain_backslash == script->syntax.plain_backslash &&
           !strcmp(insert->syntax.delimiter, script->syntax.delimiter) &&
           insert->zone.named == script->zone.named &&
           !strcmp(insert->zone.offset, script->zone.offset);
}

static struct dump_insert *add_insert(struct script *script, struct dump_table *table,
                                      struct lexer *lexer, struct bytes head)
{
    if (++script->insert_count > INSERT_FORMS_MAX)
        err_set(script->err, DW_DATA, "more than the limit of %d different lists of columns",
                INSERT_FORMS_MAX);
    struct dump_insert *insert = arena_alloc(&script->arena, 1, sizeof *insert);
    if (failed(script->err))
        return NULL;
    *insert = (struct dump_insert){
        .database = bytes_text(table->database),
        .table = bytes_text(table->name),
        .keyed = table->key_count,
        .syntax = script->syntax,
        .zone = script->zone,
        .reencoded = script->reencoded,
        .head = bytes_of(arena_string(&script->arena, head), head.size),
        .next = table->inserts,
    };
    struct buf columns = {.err = script->err};
    list_columns(script, table, lexer, &columns);
    insert->columns = keep_columns(script, &columns, &insert->width);
    for (size_t i = 0; i < insert->width && !*script->zone.offset && !script->zone.named; i++)
        table->zoneless |= insert->columns[i].type.form == MYSQL_TIMESTAMP;
    return failed(script->err) ? NULL : (table->inserts = insert);
}

const struct dump_insert *tables_insert(struct script *script, struct lexer *lexer,
                                        struct bytes head)
{
    while (lexer_take(lexer, "insert replace into ignore delayed low_priority high_priority"))
        continue;
    struct dump_table *table = take_table(script, lexer);
    if (!table) {
        err_set(script->err, DW_DATA, "the INSERT names no table");
        return NULL;
    }
    table->dropped = false;
    for (const struct dump_insert *insert = table->inserts; insert; insert = insert->next) {
        if (bytes_equal(insert->head, head) && is_current(script, insert))
            return insert;
    }
    return add_insert(script, table, lexer, head);
}
