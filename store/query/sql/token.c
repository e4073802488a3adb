#include "query/sql/token.h"

#include <strings.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (uint8_t)c >= 0x80;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\n\f\r");
        if (strncmp(at, "--", 2) == 0) {
            at += strcspn(at, "\n");
        } else if (strncmp(at, "/*", 2) == 0) {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

/* The closing quote, or the end of the text. */
static const char *find_quote(const char *at, char quote)
{
    at = strchrnul(at, quote);
    while (*at && quote != ']' && at[1] == quote)
        at = strchrnul(at + 2, quote);
    return at;
}

static const char *skip_number(const char *at)
{
    at += strspn(at, "0123456789.");
    if ((*at == 'e' || *at == 'E') && (at[1] == '+' || at[1] == '-'))
        at += 2;
    while (is_letter(*at) || is_digit(*at))
        at++;
    return at;
}

static struct token read_token(const char *sql, const char *at)
{
    struct token token = {.kind = TOKEN_MARK, .from = (size_t)(at - sql)};
    const char *end = at + 1;
    bool quoted = strchr("'\"`[", *at) != NULL;
    if (quoted) {
        token.kind = *at == '\'' ? TOKEN_STRING : TOKEN_QUOTED;
        end = find_quote(at + 1, (char)(*at == '[' ? ']' : *at));
        at++;
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        token.kind = TOKEN_NUMBER;
        end = skip_number(at);
    } else if (is_letter(*at)) {
        token.kind = TOKEN_WORD;
        while (is_letter(*end) || is_digit(*end) || *end == '$')
            end++;
    }
    token.text = bytes_of(at, (size_t)(end - at));
    token.to = (size_t)(end - sql) + (quoted && *end);
    return token;
}

bool token_spells(const struct token *token, const char *name)
{
    return token->text.size == strlen(name) &&
           strncasecmp((const char *)token->text.data, name, token->text.size) == 0;
}

bool token_is(const struct tokens *tokens, size_t index, const char *text)
{
    if (index >= tokens->count)
        return false;
    const struct token *token = &tokens->items[index];
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_MARK) && token_spells(token, text);
}

bool token_is_among(const struct tokens *tokens, size_t index, const char *const *texts)
{
    while (*texts && !token_is(tokens, index, *texts))
        texts++;
    return *texts != NULL;
}

struct bytes tokens_text(const struct tokens *tokens, size_t first, size_t end)
{
    size_t from = tokens->items[first].from;
    return bytes_of(tokens->sql + from, tokens->items[end - 1].to - from);
}

/* From the right, so that the groups inside a group are known and can be stepped over. */
static void match_groups(const struct tokens *tokens, struct token *items)
{
    for (size_t i = tokens->count; i-- > 0;) {
        items[i].close = i;
        const char *closer = token_is(tokens, i, "case") ? "end" : ")";
        if (*closer == ')' && !token_is(tokens, i, "("))
            continue;
        size_t at = i + 1;
        while (at < tokens->count && !token_is(tokens, at, closer))
            at = items[at].close + 1;
        if (at < tokens->count)
            items[i].close = at;
    }
}

struct tokens tokens_of(const char *sql, struct buf *room)
{
    for (const char *at = skip_blanks(sql); *at && !failed(room->err);) {
        struct token token = read_token(sql, at);
        buf_add(room, &token, sizeof token);
        at = skip_blanks(sql + token.to);
    }
    struct tokens tokens = {sql, BUF_ITEMS(room, struct token), BUF_COUNT(room, struct token)};
    match_groups(&tokens, BUF_ITEMS(room, struct token));
    return tokens;
}
