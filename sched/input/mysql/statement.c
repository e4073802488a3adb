#include "input/mysql/statement.h"

#include <ctype.h>
#include <strings.h>

static bool starts(const struct cursor *in, const char *text)
{
    return in->left >= strlen(text) && memcmp(in->at, text, strlen(text)) == 0;
}

static void skip_past(struct cursor *in, const char *end)
{
    const uint8_t *found = in->left ? memmem(in->at, in->left, end, strlen(end)) : NULL;
    take(in, found ? (size_t)(found - in->at) + strlen(end) : in->left);
}

static void skip_blanks(struct cursor *in)
{
    while (in->left) {
        if (in->at[0] <= ' ') {
            take(in, 1);
        } else if (starts(in, "/*!") || starts(in, "/*M!")) {
            skip_past(in, "!");
            while (in->left && isdigit(in->at[0]))
                take(in, 1);
        } else if (starts(in, "/*")) {
            take(in, 2);
            skip_past(in, "*/");
        } else if (starts(in, "*/") && !starts(in, "*/*")) {
            take(in, 2);
        } else if (starts(in, "#") || (starts(in, "--") && in->left > 2 && in->at[2] <= ' ')) {
            skip_past(in, "\n");
        } else {
            return;
        }
    }
}

static bool is_word_byte(uint8_t byte)
{
    return byte >= 0x80 || isalnum(byte) || byte == '_' || byte == '$';
}

/* A quote that is doubled stands for itself. */
static size_t quoted_size(const struct cursor *in, bool backslash_escapes)
{
    for (size_t i = 1; i < in->left; i++) {
        if (in->at[i] == in->at[0] && (i + 1 == in->left || in->at[i + 1] != in->at[0]))
            return i + 1;
        i += in->at[i] == in->at[0] || (in->at[i] == '\\' && backslash_escapes);
    }
    return in->left;
}

bool scanner_next(struct scanner *scanner)
{
    struct cursor *in = &scanner->in;
    skip_blanks(in);
    enum token_kind kind = in->left ? TOKEN_SIGN : TOKEN_END;
    size_t size = in->left > 0;
    uint8_t first = in->left ? in->at[0] : 0;
    if (first == '`' || first == '"' || first == '\'') {
        kind = first == '`' || (first == '"' && scanner->ansi_quotes) ? TOKEN_QUOTED : TOKEN_STRING;
        size = quoted_size(in, kind == TOKEN_STRING && !scanner->no_backslash_escapes);
    } else if (is_word_byte(first)) {
        kind = TOKEN_WORD;
        while (size < in->left && is_word_byte(in->at[size]))
            size++;
    }
    scanner->token = (struct token){kind, take(in, size)};
    return kind != TOKEN_END;
}

bool scanner_is(const struct scanner *scanner, const char *words)
{
    struct span text = scanner->token.text;
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == text.size && strncasecmp(words, (const char *)text.data, size) == 0)
            return true;
    }
    return false;
}

bool scanner_take(struct scanner *scanner, const char *words)
{
    if (!scanner_is(scanner, words))
        return false;
    scanner_next(scanner);
    return true;
}

static bool take_identifier(struct scanner *scanner, char name[NAME_BYTES])
{
    struct span text = scanner->token.text;
    size_t quotes = scanner->token.kind == TOKEN_QUOTED, size = 0;
    if (!quotes && scanner->token.kind != TOKEN_WORD)
        return false;
    for (size_t i = quotes; i + quotes < text.size && size + 1 < NAME_BYTES; i++) {
        name[size++] = (char)text.data[i];
        i += quotes && text.data[i] == text.data[0];
    }
    name[size] = '\0';
    scanner_next(scanner);
    return true;
}

bool scanner_take_name(struct scanner *scanner, struct qualified_name *name)
{
    name->database[0] = '\0';
    if (!take_identifier(scanner, name->name))
        return false;
    char second[NAME_BYTES];
    if (scanner_take(scanner, ".") && take_identifier(scanner, second)) {
        memcpy(name->database, name->name, NAME_BYTES);
        memcpy(name->name, second, NAME_BYTES);
    }
    return true;
}

/* After the verb of DDL: `kind` if it is about tables, temporary ones aside. */
static enum statement_kind if_tables(struct scanner *scanner, enum statement_kind kind)
{
    while (scanner_take(scanner, "OR REPLACE ONLINE IGNORE LOCAL NO_WRITE_TO_BINLOG"))
        continue;
    if (!scanner_take(scanner, "TABLE TABLES"))
        return STATEMENT_OTHER;
    if (scanner_take(scanner, "IF")) {
        scanner_take(scanner, "NOT");
        scanner_take(scanner, "EXISTS");
    }
    return kind;
}

/* MariaDB logs these two prefixes with the statement that they run. */
static void skip_prefixes(struct scanner *scanner)
{
    if (scanner_take(scanner, "SET") && scanner_take(scanner, "STATEMENT")) {
        while (!scanner_take(scanner, "FOR") && scanner_next(scanner))
            continue;
    }
    if (scanner_take(scanner, "ANALYZE")) {
        while (scanner_take(scanner, "FORMAT = JSON TRADITIONAL"))
            continue;
    }
}

enum statement_kind statement_begin(struct scanner *scanner)
{
    scanner_next(scanner);
    skip_prefixes(scanner);
    if (scanner_take(scanner, "BEGIN"))
        return STATEMENT_BEGIN;
    if (scanner_take(scanner, "COMMIT"))
        return STATEMENT_COMMIT;
    if (scanner_take(scanner, "ROLLBACK"))
        return scanner_take(scanner, "TO") ? STATEMENT_ROLLBACK_TO : STATEMENT_ROLLBACK;
    if (scanner_take(scanner, "SAVEPOINT"))
        return STATEMENT_SAVEPOINT;
    if (scanner_take(scanner, "XA"))
        return scanner_take(scanner, "START")      ? STATEMENT_BEGIN
               : scanner_take(scanner, "COMMIT")   ? STATEMENT_XA_COMMIT
               : scanner_take(scanner, "ROLLBACK") ? STATEMENT_XA_ROLLBACK
                                                   : STATEMENT_OTHER;
    if (scanner_take(scanner, "TRUNCATE")) {
        scanner_take(scanner, "TABLE");
        return STATEMENT_TRUNCATE;
    }
    if (scanner_take(scanner, "CREATE"))
        return if_tables(scanner, STATEMENT_CREATE);
    if (scanner_take(scanner, "ALTER"))
        return if_tables(scanner, STATEMENT_ALTER);
    if (scanner_take(scanner, "DROP RENAME REPAIR"))
        return if_tables(scanner, STATEMENT_TABLES);
    /* The call of a function that writes is logged as a SELECT. */
    bool writes = scanner_take(scanner, "INSERT REPLACE UPDATE DELETE LOAD WITH SELECT");
    return writes ? STATEMENT_DML : STATEMENT_OTHER;
}
