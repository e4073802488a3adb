/* Splits a statement into tokens, for text.h and join_text.h, which say why. */
#ifndef QUERY_SQL_TOKEN_H
#define QUERY_SQL_TOKEN_H

#include "base/buf.h"

enum token_kind { TOKEN_WORD, TOKEN_QUOTED, TOKEN_STRING, TOKEN_NUMBER, TOKEN_MARK };

struct token {
    enum token_kind kind;
    size_t from, to;   /* its place in the statement */
    struct bytes text; /* without its quotes */
    size_t close;      /* of `(` and CASE: the index of its `)` or END; else its own */
};

struct tokens {
    const char *sql;
    const struct token *items;
    size_t count;
};

/* The tokens are kept in `room`, and point into `sql`. */
struct tokens tokens_of(const char *sql, struct buf *room);

/* Whether the token spells that, in any case and any quotes. */
bool token_spells(const struct token *token, const char *name);

/* Whether there is a token at that index, and it is this keyword or mark. */
bool token_is(const struct tokens *tokens, size_t index, const char *text);

/* The same for any of several. */
#define TOKEN_IS_ANY(tokens, index, ...)                                                           \
    token_is_among(tokens, index, (const char *const[]){__VA_ARGS__, NULL})
bool token_is_among(const struct tokens *tokens, size_t index, const char *const *texts);

/* The text of the tokens [first, end), of which there must be one. */
struct bytes tokens_text(const struct tokens *tokens, size_t first, size_t end);

#endif
