#include "query/sql/join_text.h"

#include <strings.h>

static bool is_name(const struct tokens *tokens, size_t index)
{
    return index < tokens->count &&
           (tokens->items[index].kind == TOKEN_WORD || tokens->items[index].kind == TOKEN_QUOTED);
}

static bool are_one_name(const struct token *a, const struct token *b)
{
    return a->text.size == b->text.size &&
           strncasecmp((const char *)a->text.data, (const char *)b->text.data, a->text.size) == 0;
}

/* Whether the token is the JOIN of `kind [OUTER] JOIN`. */
static bool is_join(const struct tokens *tokens, size_t index, const char *kind)
{
    return token_is(tokens, index, "join") &&
           token_is(tokens, index - 1 - token_is(tokens, index - 1, "outer"), kind);
}

/* Whether what belongs to one table of a FROM is over. */
static bool ends_table(const struct tokens *tokens, size_t index)
{
    return index >= tokens->count ||
           (!token_is(tokens, index - 1, ".") &&
            TOKEN_IS_ANY(tokens, index, ",", ")", ";", "natural", "left", "right", "full", "inner",
                         "cross", "outer", "join", "where", "group", "having", "window", "order",
                         "limit", "union", "intersect", "except"));
}

/* Where an alias that starts there ends, if there is one. */
static size_t skip_alias(const struct tokens *tokens, size_t index)
{
    if (token_is(tokens, index, "as"))
        return index + 2;
    return index + !(ends_table(tokens, index) || TOKEN_IS_ANY(tokens, index, "on", "using"));
}

static bool read_join(const struct tokens *tokens, size_t index, struct join *join)
{
    size_t operand = index + 1;
    if (!(is_join(tokens, index, "right") || is_join(tokens, index, "full")) ||
        !(token_is(tokens, operand, "(") ? TOKEN_IS_ANY(tokens, operand + 1, "select", "with")
                                         : is_name(tokens, operand)))
        return false;
    join->operand = operand;
    join->alias = tokens->items[operand].close + 1;
    join->end = join->condition = skip_alias(tokens, join->alias);
    while (!ends_table(tokens, join->end))
        join->end = tokens->items[join->end].close + 1;
    return TOKEN_IS_ANY(tokens, join->condition, "on", "using");
}

bool join_find(const struct tokens *tokens, size_t done, struct join *join)
{
    bool found = false;
    struct join other;
    for (size_t i = 0; i < tokens->count; i++) {
        if (read_join(tokens, i, &other) && tokens->items[other.alias - 1].to > done &&
            (!found || other.alias < join->alias)) {
            *join = other;
            found = true;
        }
    }
    return found;
}

/* Where the tables of a WITH end. Sets `*own` if the operand names the one that it stands in. */
static size_t skip_with(const struct tokens *tokens, size_t index, size_t operand, bool *own)
{
    size_t name = index;
    for (; index < tokens->count && !TOKEN_IS_ANY(tokens, index, "select", "values");
         index = tokens->items[index].close + 1) {
        if (TOKEN_IS_ANY(tokens, index - 1, "with", "recursive", ","))
            name = index;
        *own |= index < operand && operand < tokens->items[index].close &&
                are_one_name(&tokens->items[name], &tokens->items[operand]);
    }
    return index;
}

bool join_operand_alone(const struct tokens *tokens, struct join join, struct buf *out)
{
    size_t depth = 0;
    bool own = false;
    for (size_t i = 0; i < join.operand; i++) {
        if (!token_is(tokens, i, "with") || (i > 0 && tokens->items[i - 1].close < join.operand))
            continue;
        buf_bytes(out, tokens_text(tokens, i, skip_with(tokens, i, join.operand, &own)));
        buf_printf(out, " SELECT * FROM (");
        depth++;
    }
    buf_printf(out, "SELECT * FROM ");
    buf_bytes(out, tokens_text(tokens, join.operand, join.alias));
    while (depth--)
        buf_printf(out, ")");
    return !own;
}

struct bytes join_alias(const struct tokens *tokens, struct join join)
{
    /* Without an alias, this is the operand's name or its last parenthesis. */
    size_t last = join.condition - 1;
    return token_is(tokens, last, ")") ? bytes_text("") : tokens_text(tokens, last, last + 1);
}

/* The first token of a mention of the operand's column that ends at `index`, or 0. */
static size_t mention_at(const struct tokens *tokens, struct join join, size_t index,
                         const char *column)
{
    if (!is_name(tokens, index) || !token_spells(&tokens->items[index], column))
        return 0;
    if (!token_is(tokens, index - 1, "."))
        return index;
    return are_one_name(&tokens->items[index - 2], &tokens->items[join.condition - 1]) ? index - 2
                                                                                       : 0;
}

bool join_mentions(const struct tokens *tokens, struct join join, const char *column)
{
    for (size_t i = join.condition + 1; i < join.end; i++)
        if (mention_at(tokens, join, i, column))
            return true;
    return false;
}

bool join_equates(const struct tokens *tokens, struct join join, const char *column)
{
    for (size_t i = join.condition + 1; i < join.end; i++) {
        size_t first = mention_at(tokens, join, i, column);
        if (!first)
            continue;
        bool is_left = TOKEN_IS_ANY(tokens, first - 1, "on", "and", "(") &&
                       TOKEN_IS_ANY(tokens, i + 1, "=", "is");
        bool is_right = TOKEN_IS_ANY(tokens, first - 1, "=", "is") &&
                        !TOKEN_IS_ANY(tokens, first - 2, "<", ">", "!") &&
                        (i + 1 == join.end || TOKEN_IS_ANY(tokens, i + 1, "and", ")"));
        if (is_left || is_right || token_is(tokens, join.condition, "using"))
            return true;
    }
    return false;
}

bool join_is_starred(const struct tokens *tokens, struct join join)
{
    bool starred = false;
    for (size_t i = 0; i < join.operand; i++) {
        if (tokens->items[i].close < join.operand) /* a group that the join is not in */
            i = tokens->items[i].close;
        if (token_is(tokens, i, "select"))
            starred = false;
        starred |= token_is(tokens, i, "*") && TOKEN_IS_ANY(tokens, i + 1, ",", "from");
    }
    return starred;
}

bool join_wrap_tables(const char *sql, struct buf *out)
{
    struct buf room = {.err = out->err};
    struct tokens tokens = tokens_of(sql, &room);
    size_t done = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        size_t name = i + 1 + (token_is(&tokens, i + 2, ".") ? 2 : 0);
        if (!is_join(&tokens, i, "right") || !is_name(&tokens, name) ||
            !token_is(&tokens, name + 1, "("))
            continue;
        size_t end = tokens.items[name + 1].close + 1;
        buf_bytes(out, bytes_of(sql + done, tokens.items[i].to - done));
        buf_printf(out, " (SELECT * FROM %.*s) ", BYTES_ARGS(tokens_text(&tokens, i + 1, end)));
        if (skip_alias(&tokens, end) == end)
            buf_bytes(out, tokens_text(&tokens, name, name + 1));
        i = end - 1;
        done = tokens.items[i].to;
    }
    buf_bytes(out, bytes_text(sql + done));
    buf_free(&room);
    return done > 0;
}
