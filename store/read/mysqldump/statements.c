/* The statements and comments that say how a dump's rows are to be read, and whether it is whole.
 * Any other is ignored, if it is SQL. */
#include <stdio.h>
#include <strings.h>

#include "read/dialect.h"
#include "read/mysqldump/script.h"

enum { NAME_BYTES_MAX = 1024, ZONES_MAX = 1000 };

#define FROM_POSTGRESQL                                                                            \
    "the dump is PostgreSQL's, from pg_dump, and only MySQL's and MariaDB's are read: export "     \
    "each table with `\\copy TABLE to FILE.csv csv header`"

const char *script_take_name(struct script *script, struct lexer *lexer)
{
    if (lexer->kind != LEXEME_WORD && lexer->kind != LEXEME_NAME && lexer->kind != LEXEME_STRING)
        return NULL;
    struct bytes name = lexer_unquote(lexer, &script->literal);
    script->converted.size = 0;
    if (name.size > NAME_BYTES_MAX || memchr(name.data, 0, name.size))
        err_set(script->err, DW_DATA, "a name has a NUL character, or over %d bytes",
                NAME_BYTES_MAX);
    else if (!charset_convert(&script->converters, script->syntax.charset, name,
                              &script->converted))
        err_set(script->err, DW_DATA, NOT_UTF8);
    lexer_next(lexer);
    return failed(script->err) ? NULL : buf_string(&script->converted);
}

static void use_database(struct script *script, struct bytes name)
{
    const char *kept = utf8_valid(name) && !bytes_are(name, script->database)
                           ? arena_string(&script->arena, name)
                           : NULL;
    if (kept)
        script->database = kept;
}

void script_check_whole(struct script *script)
{
    static const struct {
        enum opened opened;
        const char *sign;
    } signs[] = {
        {OPENED_HEADER, "it has no \"Dump completed\" at its end"},
        {OPENED_SETTINGS, "it never restores the settings that it saves"},
        {OPENED_TRANSACTION, "its transaction has no COMMIT"},
        {OPENED_CHECKS, "it has no \"SET FOREIGN_KEY_CHECKS = 1\" at its end"},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (script->opened & signs[i].opened)
            err_set(script->err, DW_DATA, DUMP_IS_CUT ": %s", signs[i].sign);
    }
}

static void set_opened(struct script *script, enum opened opened, bool open)
{
    script->opened = open ? script->opened | opened : script->opened & ~(unsigned)opened;
}

/* ---- Comments ---- */

/* The rest of the line after `label`, without a colon before it or backticks around it. */
static bool find_labelled(struct bytes comment, const char *label, struct bytes *value)
{
    const uint8_t *at = memmem(comment.data, comment.size, label, strlen(label));
    if (!at)
        return false;
    const uint8_t *end = comment.data + comment.size;
    for (at += strlen(label); at < end && (*at == ' ' || *at == ':' || *at == '`');)
        at++;
    *value = bytes_of(at, 0);
    while (at + value->size < end && at[value->size] >= ' ' && at[value->size] != '`')
        value->size++;
    *value = text_trim(*value);
    return true;
}

static bool starts_with(struct bytes text, const char *start)
{
    return bytes_start(text, bytes_text(start));
}

/* mysqldump, phpMyAdmin and Navicat each name the database in a comment at the top. */
static void note_database(struct script *script, struct bytes comment)
{
    struct bytes name;
    bool found = false;
    if (starts_with(comment, "/*")) {
        found = find_labelled(comment, "Source Schema", &name);
        script->from_navicat |= found;
        found = found || find_labelled(comment, "Source Database", &name);
    } else if (starts_with(comment, "-- Host:") || starts_with(comment, "-- Database:")) {
        found = find_labelled(comment, "Database:", &name);
    }
    if (found)
        use_database(script, name);
}

void script_comment(struct script *script, struct bytes comment)
{
    if (starts_with(comment, "-- MySQL dump ") || starts_with(comment, "-- MariaDB dump ")) {
        script_check_whole(script); /* dumps may have been joined */
        script->opened = OPENED_HEADER;
    } else if (starts_with(comment, "-- Dump completed")) {
        script->opened = 0;
    } else if (starts_with(comment, "-- WHERE:")) {
        script->filtered = true;
    } else if (starts_with(comment, "-- PostgreSQL database")) {
        err_set(script->err, DW_DATA, FROM_POSTGRESQL);
    } else {
        note_database(script, comment);
    }
}

/* ---- SET ---- */

static bool is_variable(const struct lexer *value)
{
    return value->kind == LEXEME_WORD && *value->text.data == '@';
}

static void set_charset(struct script *script, const struct lexer *value)
{
    struct bytes name = lexer_unquote(value, &script->literal);
    const struct charset *charset =
        is_variable(value) || lexer_at(value, "default") ? script->names : charset_find(name);
    if (!charset)
        err_set(script->err, DW_DATA,
                "the character set is not known: dump with --default-character-set=utf8mb4");
    else if (!script->reencoded)
        script->syntax.charset = charset;
}

static void open_zone(struct script *script, const char *name)
{
    struct zone *zone = NULL;
    struct zone **kept = BUF_COUNT(&script->zones, struct zone *) < ZONES_MAX
                             ? buf_push(&script->zones, sizeof(struct zone *))
                             : NULL;
    if (!kept) {
        err_set(script->err, DW_DATA, "a named time zone is set over %d times", ZONES_MAX);
        return;
    }
    dw_status status = zone_open(name, &zone);
    if (status == DW_STORE)
        err_memory(script->err);
    else if (status != DW_OK)
        err_set(script->err, DW_DATA, "the time zone \"%s\" is not known", name);
    script->zone.named = *kept = zone;
}

/* SYSTEM, and a setting that is restored, as HeidiSQL does with IFNULL(), leave the zone unsaid. */
static void set_zone(struct script *script, struct lexer value)
{
    script->zone = (struct dump_zone){0};
    const char *name = is_variable(&value) ? NULL : script_take_name(script, &value);
    if (!name || lexer_at_symbol(&value, '(') || !strcasecmp(name, "system") ||
        !strcasecmp(name, "default"))
        return;
    size_t size = strlen(name);
    if ((*name == '+' || *name == '-') && (size == 5 || size == 6) && name[size - 3] == ':')
        snprintf(script->zone.offset, sizeof script->zone.offset, "%c%c%.4s", *name,
                 size == 6 ? name[1] : '0', name + size - 4);
    else
        open_zone(script, name);
}

static void set_mode(struct script *script, const struct lexer *value)
{
    const char *mode = "NO_BACKSLASH_ESCAPES";
    script->syntax.plain_backslash = memmem(value->text.data, value->text.size, mode, strlen(mode));
}

static void assign(struct script *script, const struct lexer *name, const struct lexer *value)
{
    if (lexer_at(name, "@old_character_set_client"))
        set_opened(script, OPENED_SETTINGS, true);
    if (lexer_at(value, "@old_character_set_client"))
        set_opened(script, OPENED_SETTINGS, false);
    if (lexer_at(name, "foreign_key_checks") && script->from_navicat)
        set_opened(script, OPENED_CHECKS, bytes_are(value->text, "0"));

    if (lexer_at(name, "names character_set_client @@character_set_client"))
        set_charset(script, value);
    else if (lexer_at(name, "time_zone @@time_zone"))
        set_zone(script, *value);
    else if (lexer_at(name, "sql_mode @@sql_mode"))
        set_mode(script, value);
    else if (lexer_at(name, "standard_conforming_strings"))
        err_set(script->err, DW_DATA, FROM_POSTGRESQL);
    else if (lexer_at(name, "system_versioning_insert_history @@system_versioning_insert_history"))
        err_set(script->err, DW_DATA, "the dump has old versions of rows: make it without history");
    if (lexer_at(name, "names"))
        script->names = script->syntax.charset;
}

static void read_set(struct script *script, struct lexer *lexer)
{
    while (!lexer_done(lexer) && !failed(script->err)) {
        if (lexer_take(lexer, "session local @@session @@local"))
            lexer_take_symbol(lexer, '.');
        struct lexer name = *lexer;
        lexer_skip(lexer);
        lexer_take_symbol(lexer, ':');
        if ((lexer_take_symbol(lexer, '=') || lexer_at(&name, "names")) && !lexer_done(lexer))
            assign(script, &name, lexer);
        while (!lexer_done(lexer) && !lexer_take_symbol(lexer, ','))
            lexer_skip(lexer);
    }
}

/* ---- Statements ---- */

static void read_use(struct script *script, struct lexer *lexer)
{
    const char *name = script_take_name(script, lexer);
    if (name)
        use_database(script, bytes_text(name));
}

static void read_create(struct script *script, struct lexer *lexer)
{
    while (lexer_take(lexer, "or replace"))
        continue;
    if (lexer_take(lexer, "table"))
        tables_create(script, lexer);
}

/* Text that is no SQL runs on to the next delimiter. Ignored, it would take a statement and its
 * comments with it: rows, or the header by which a cut dump is known. */
static bool is_sql(const struct lexer *first)
{
    return lexer_done(first) || lexer_at(first, "on as") /* what follows an INSERT's rows */ ||
           lexer_at(first, "alter analyze begin binlog call change check checksum create "
                           "deallocate delete do drop execute flush grant install load lock "
                           "optimize prepare purge release rename repair reset revoke rollback "
                           "savepoint select show start stop truncate uninstall unlock update "
                           "with xa");
}

void script_statement(struct script *script, struct lexer *lexer)
{
    struct lexer first = *lexer;
    lexer_skip(lexer);
    if (lexer_at(&first, "set"))
        read_set(script, lexer);
    else if (lexer_at(&first, "use"))
        read_use(script, lexer);
    else if (lexer_at(&first, "create"))
        read_create(script, lexer);
    else if (lexer_at(&first, "alter") && lexer_take(lexer, "table"))
        tables_alter(script, lexer);
    else if (lexer_at(&first, "drop") && lexer_take(lexer, "table"))
        tables_drop(script, lexer);
    else if (lexer_at(&first, "begin start") &&
             (lexer_done(lexer) || lexer_at(lexer, "transaction")))
        set_opened(script, OPENED_TRANSACTION, true);
    else if (lexer_at(&first, "commit"))
        set_opened(script, OPENED_TRANSACTION, false);
    else if (lexer_at(&first, "copy"))
        err_set(script->err, DW_DATA, FROM_POSTGRESQL);
    else if (lexer_at(&first, "pragma"))
        err_set(script->err, DW_DATA,
                "the dump is SQLite's, and only MySQL's and MariaDB's are read: export each table "
                "with `sqlite3 -csv -header`");
    else if (!is_sql(&first))
        err_set(script->err, DW_DATA,
                "no statement of MySQL's starts here; if the line is a message from the tool that "
                "made the dump, delete it, or dump again and keep standard error out of the file");
}
