/* The words, strings and comments of a MySQL script, as the mysql client and the server see them.
 * What a version comment holds is script, and its two ends are spaces. */
#ifndef READ_MYSQLDUMP_LEXER_H
#define READ_MYSQLDUMP_LEXER_H

#include "read/mysqldump/charset.h"

/* What the script has said of how it is written. */
struct script_syntax {
    const struct charset *charset;
    bool plain_backslash; /* sql_mode has NO_BACKSLASH_ESCAPES */
    char delimiter[16];   /* ends a statement */
};

enum lexeme {
    LEXEME_END, /* the text ran out; `text` is what had begun, if anything */
    LEXEME_DELIMITER,
    LEXEME_COMMENT,
    LEXEME_WORD, /* also `@name` and `0x1F` */
    LEXEME_NUMBER,
    LEXEME_STRING, /* in ' or " */
    LEXEME_NAME,   /* in backticks */
    LEXEME_SYMBOL  /* any other byte */
};

/* Stands on one lexeme. One that touches the end of the text may go on, and so is LEXEME_END. */
struct lexer {
    const struct script_syntax *syntax;
    enum lexeme kind;
    struct bytes text; /* as it is written, with its quotes */
    const uint8_t *end;
};

/* Stands before the first lexeme. */
static inline struct lexer lexer_of(const struct script_syntax *syntax, struct bytes text)
{
    return (struct lexer){syntax, LEXEME_SYMBOL, bytes_of(text.data, 0), text.data + text.size};
}

/* The first byte after the lexeme. */
static inline const uint8_t *lexer_after(const struct lexer *lexer)
{
    return lexer->text.data + lexer->text.size;
}

/* Each moves to the next lexeme; lexer_next passes over comments. */
void lexer_step(struct lexer *lexer);
void lexer_next(struct lexer *lexer);

/* Whether the statement has ended, or the text. */
static inline bool lexer_done(const struct lexer *lexer)
{
    return lexer->kind == LEXEME_END || lexer->kind == LEXEME_DELIMITER;
}

static inline bool lexer_at_symbol(const struct lexer *lexer, char symbol)
{
    return lexer->kind == LEXEME_SYMBOL && *lexer->text.data == (uint8_t)symbol;
}

/* Whether it stands on one of the words, which are in lower case and parted by spaces. */
bool lexer_at(const struct lexer *lexer, const char *words);

/* As lexer_at and lexer_at_symbol, and then each moves past what it found. */
bool lexer_take(struct lexer *lexer, const char *words);
bool lexer_take_symbol(struct lexer *lexer, char symbol);

/* Moves past one lexeme, or past a parenthesis and all that it holds. */
void lexer_skip(struct lexer *lexer);

/* As lexer_skip on a `(`, and quicker, but it stays before the next lexeme: `text` becomes the
 * whole parenthesis. False if the text or the statement ends first; `kind` then says which. */
bool lexer_span_parenthesis(struct lexer *lexer);

/* The bytes that the lexeme stands for. They are its own if it has no escapes, else `room`'s, whose
 * content they replace. */
struct bytes lexer_unquote(const struct lexer *lexer, struct buf *room);

/* The size of the number, such as -1.5e3, that starts the text; 0 if there is none. */
size_t number_size(struct bytes text);

#endif
