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

bool lexer_next(struct lexer *lexer)
{
    struct cursor *in = &lexer->in;
    skip_blanks(in);
    enum token_kind kind = in->left ? TOKEN_SIGN : TOKEN_END;
    size_t size = in->left > 0;
    uint8_t first = in->left ? in->at[0] : 0;
    if (first == '`' || first == '"' || first == '\'') {
        kind = first == '`' || (first == '"' && lexer->ansi_quotes) ? TOKEN_QUOTED : TOKEN_STRING;
        size = quoted_size(in, kind == TOKEN_STRING && !lexer->no_backslash_escapes);
    } else if (is_word_byte(first)) {
        kind = TOKEN_WORD;
        while (size < in->left && is_word_byte(in->at[size]))
            size++;
    }
    lexer->token = (struct token){kind, take(in, size)};
    return kind != TOKEN_END;
}

bool lexer_is(const struct lexer *lexer, const char *words)
{
    struct span text = lexer->token.text;
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == text.size && strncasecmp(words, (const char *)text.data, size) == 0)
            return true;
    }
    return false;
}

bool lexer_take(struct lexer *lexer, const char *words)
{
    if (!lexer_is(lexer, words))
        return false;
    lexer_next(lexer);
    return true;
}

static bool take_identifier(struct lexer *lexer, char name[NAME_BYTES])
{
    struct span text = lexer->token.text;
    size_t quotes = lexer->token.kind == TOKEN_QUOTED, size = 0;
    if (!quotes && lexer->token.kind != TOKEN_WORD)
        return false;
    for (size_t i = quotes; i + quotes < text.size && size + 1 < NAME_BYTES; i++) {
        name[size++] = (char)text.data[i];
        i += quotes && text.data[i] == text.data[0];
    }
    name[size] = '\0';
    lexer_next(lexer);
    return true;
}

bool lexer_take_name(struct lexer *lexer, struct qualified_name *name)
{
    name->database[0] = '\0';
    if (!take_identifier(lexer, name->name))
        return false;
    char second[NAME_BYTES];
    if (lexer_take(lexer, ".") && take_identifier(lexer, second)) {
        memcpy(name->database, name->name, NAME_BYTES);
        memcpy(name->name, second, NAME_BYTES);
    }
    return true;
}

/* After the verb of DDL: `kind` if it is about tables, temporary ones aside. */
static enum statement_kind if_tables(struct lexer *lexer, enum statement_kind kind)
{
    while (lexer_take(lexer, "OR REPLACE ONLINE IGNORE LOCAL NO_WRITE_TO_BINLOG"))
        continue;
    if (!lexer_take(lexer, "TABLE TABLES"))
        return STATEMENT_OTHER;
    if (lexer_take(lexer, "IF")) {
        lexer_take(lexer, "NOT");
        lexer_take(lexer, "EXISTS");
    }
    return kind;
}

/* MariaDB logs these two prefixes with the statement that they run. */
static void skip_prefixes(struct lexer *lexer)
{
    if (lexer_take(lexer, "SET") && lexer_take(lexer, "STATEMENT")) {
        while (!lexer_take(lexer, "FOR") && lexer_next(lexer))
            continue;
    }
    if (lexer_take(lexer, "ANALYZE")) {
        while (lexer_take(lexer, "FORMAT = JSON TRADITIONAL"))
            continue;
    }
}

enum statement_kind statement_begin(struct lexer *lexer)
{
    lexer_next(lexer);
    skip_prefixes(lexer);
    if (lexer_take(lexer, "BEGIN"))
        return STATEMENT_BEGIN;
    if (lexer_take(lexer, "COMMIT"))
        return STATEMENT_COMMIT;
    if (lexer_take(lexer, "ROLLBACK"))
        return lexer_take(lexer, "TO") ? STATEMENT_ROLLBACK_TO : STATEMENT_ROLLBACK;
    if (lexer_take(lexer, "SAVEPOINT"))
        return STATEMENT_SAVEPOINT;
    if (lexer_take(lexer, "XA"))
        return lexer_take(lexer, "START")      ? STATEMENT_BEGIN
               : lexer_take(lexer, "COMMIT")   ? STATEMENT_XA_COMMIT
               : lexer_take(lexer, "ROLLBACK") ? STATEMENT_XA_ROLLBACK
                                               : STATEMENT_OTHER;
    if (lexer_take(lexer, "TRUNCATE")) {
        lexer_take(lexer, "TABLE");
        return STATEMENT_TRUNCATE;
    }
    if (lexer_take(lexer, "CREATE"))
        return if_tables(lexer, STATEMENT_CREATE);
    if (lexer_take(lexer, "ALTER"))
        return if_tables(lexer, STATEMENT_ALTER);
    if (lexer_take(lexer, "DROP RENAME REPAIR"))
        return if_tables(lexer, STATEMENT_TABLES);
    return lexer_take(lexer, "INSERT REPLACE UPDATE DELETE LOAD WITH") ? STATEMENT_DML
                                                                       : STATEMENT_OTHER;
}
