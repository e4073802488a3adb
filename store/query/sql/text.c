#include "query/sql/text.h"

#include <stdlib.h>

#include "query/sql/token.h"

/* ---- The survey ---- */

/* Whether a `(` there would start a condition, and not a function's arguments. */
static bool starts_condition(const struct tokens *tokens, size_t index)
{
    return TOKEN_IS_ANY(tokens, index - 1, "where", "on", "having", "and", "or", "select",
                        "distinct", "all", ",", "(");
}

static bool is_row(const struct tokens *tokens, size_t open)
{
    size_t close = tokens->items[open].close;
    while (open + 1 < close && tokens->items[open + 1].close == close - 1) {
        open++;
        close--;
    }
    for (size_t i = open + 1; i < close; i = tokens->items[i].close + 1)
        if (token_is(tokens, i, ","))
            return true;
    return false;
}

/* Literals have no affinity, so the column's is the right one. */
static bool is_literal_list(const struct tokens *tokens, size_t open)
{
    for (size_t i = open; i < tokens->count && i <= tokens->items[open].close; i++)
        if (tokens->items[i].kind == TOKEN_WORD || tokens->items[i].kind == TOKEN_QUOTED)
            return false;
    return token_is(tokens, open, "(");
}

static bool starts_row_in(const struct tokens *tokens, size_t open)
{
    size_t in = tokens->items[open].close + 1;
    return token_is(tokens, in, "in") && starts_condition(tokens, open) && is_row(tokens, open) &&
           !is_literal_list(tokens, in + 1);
}

void text_survey(const char *sql, struct survey *survey)
{
    struct buf room = {.err = survey->literals.err};
    struct tokens tokens = tokens_of(sql, &room);
    for (size_t i = 0; i < tokens.count; i++) {
        const struct token *token = &tokens.items[i];
        survey->collates |= token_is(&tokens, i, "collate");
        survey->unites |= token_is(&tokens, i, "union");
        survey->local_time |= token->kind == TOKEN_STRING &&
                              (token_spells(token, "localtime") ||
                               (token_spells(token, "utc") && token_is(&tokens, i - 1, ",")));
        survey->joins_right |= TOKEN_IS_ANY(&tokens, i, "right", "full");
        survey->row_in |= starts_row_in(&tokens, i);
        if (token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING)
            buf_counted(&survey->literals, token->text);
    }
    buf_free(&room);
}

/* ---- Places ---- */

struct places text_places(const char *sql, const char *name, dw_error *err)
{
    struct buf room = {.err = err};
    struct tokens tokens = tokens_of(sql, &room);
    struct places places = {0};
    for (size_t i = 0; i < tokens.count; i++) {
        if (token_is(&tokens, i, ";"))
            continue;
        places.start = places.end ? places.start : tokens.items[i].from;
        places.end = tokens.items[i].to;
    }
    places.name = places.start;
    for (size_t i = tokens.count; name && i-- > 0;)
        if (token_spells(&tokens.items[i], name))
            places.name = tokens.items[i].from;
    buf_free(&room);
    return places;
}

/* ---- Cutting down ---- */

/* Tokens [first, end). */
struct span {
    size_t first, end;
};

static bool is_constant(const struct tokens *tokens, struct span span)
{
    for (size_t i = span.first; i < span.end; i++) {
        enum token_kind kind = tokens->items[i].kind;
        if (kind == TOKEN_QUOTED || (kind == TOKEN_WORD && !token_is(tokens, i, "null")))
            return false;
    }
    return true;
}

/* NULL and a short whole number fit any decimal column of a result. */
static bool fits_any_decimal(const struct tokens *tokens, struct span span)
{
    struct bytes text = tokens->items[span.first].text;
    return span.end == span.first + 1 &&
           (token_is(tokens, span.first, "null") ||
            (tokens->items[span.first].kind == TOKEN_NUMBER && text.size < 10 &&
             strspn((const char *)text.data, "0123456789") == text.size));
}

/* The first operand of a group that can be its value and is no constant; empty if there is none.
 * Sets `*mixed` if another operand can give it a value of another type. */
static struct span find_operand(const struct tokens *tokens, size_t open, bool skip_first,
                                bool *mixed)
{
    struct span found = {0, 0};
    size_t close = tokens->items[open].close;
    for (size_t mark = open; mark < close;) {
        struct span operand = {mark + 1, mark + 1};
        while (operand.end < close &&
               !TOKEN_IS_ANY(tokens, operand.end, ",", "when", "then", "else"))
            operand.end = tokens->items[operand.end].close + 1;
        if (TOKEN_IS_ANY(tokens, operand.first, "distinct", "all"))
            operand.first++;
        bool is_test = (mark == open && skip_first) || token_is(tokens, mark, "when");
        if (!is_test && !found.end && !is_constant(tokens, operand))
            found = operand;
        else if (!is_test && !fits_any_decimal(tokens, operand))
            *mixed = true;
        mark = operand.end;
    }
    return found;
}

/* Whether a function is called there whose value has the type of an argument. */
static bool hands_on(const struct tokens *tokens, size_t index)
{
    return token_is(tokens, index + 1, "(") &&
           TOKEN_IS_ANY(tokens, index, "sum", "min", "max", "coalesce", "nvl", "abs", "ifnull",
                        "nullif", "iif", "lag", "lead", "first_value", "last_value", "nth_value");
}

/* The last token of a call, with its FILTER and OVER clauses. */
static size_t call_end(const struct tokens *tokens, size_t last)
{
    if (token_is(tokens, last + 1, "filter") && token_is(tokens, last + 2, "("))
        last = tokens->items[last + 2].close;
    if (token_is(tokens, last + 1, "over") && last + 2 < tokens->count)
        last = tokens->items[last + 2].close;
    return last;
}

static bool is_column(const struct tokens *tokens, struct span span)
{
    for (size_t i = span.first + 1; i < span.end; i += 2)
        if (!token_is(tokens, i, "."))
            return false;
    return true;
}

/* `edits` has, for each token, NULL or the text that takes its place. */
static void drop(const char **edits, size_t first, size_t end)
{
    while (first < end)
        edits[first++] = " ";
}

static bool unwrap_at(const struct tokens *tokens, size_t index, const char **edits,
                      bool *any_mixed)
{
    bool is_case = token_is(tokens, index, "case"), mixed = false;
    if (!is_case && !hands_on(tokens, index))
        return false;
    size_t open = is_case ? index : index + 1;
    struct span kept =
        find_operand(tokens, open, TOKEN_IS_ANY(tokens, index, "case", "iif"), &mixed);
    if (kept.first >= kept.end)
        return false;
    size_t last = call_end(tokens, tokens->items[open].close);
    drop(edits, index, kept.first);
    drop(edits, kept.end, last);
    /* As `(x)`, it would take the column's name, which could make that name ambiguous. */
    edits[index] = is_column(tokens, kept) ? "(select " : "(";
    edits[last] = ")";
    *any_mixed |= mixed;
    return true;
}

/* HAVING and ORDER BY have no bearing on types, and may be illegal once the aggregates are gone. */
static void drop_clause_at(const struct tokens *tokens, size_t index, const char **edits)
{
    if (!TOKEN_IS_ANY(tokens, index, "having", "order"))
        return;
    size_t end = index;
    while (end < tokens->count &&
           !TOKEN_IS_ANY(tokens, end, ")", ";", "window", "union", "intersect", "except"))
        end = tokens->items[end].close + 1;
    drop(edits, index, end);
}

bool text_cut_down(const char *sql, struct buf *out, bool *mixed)
{
    struct buf room = {.err = out->err};
    struct tokens tokens = tokens_of(sql, &room);
    const char **edits = (const char **)alloc(out->err, tokens.count + 1, sizeof *edits);
    bool changed = false;
    /* From the right, so that what an outer call drops stays dropped. */
    for (size_t i = tokens.count; edits && i-- > 0;) {
        changed |= unwrap_at(&tokens, i, edits, mixed);
        drop_clause_at(&tokens, i, edits);
    }
    for (size_t i = 0, done = 0; edits && i < tokens.count; done = tokens.items[i++].to)
        buf_bytes(out, edits[i] ? bytes_text(edits[i])
                                : bytes_of(sql + done, tokens.items[i].to - done));
    free((void *)edits);
    buf_free(&room);
    return changed;
}
