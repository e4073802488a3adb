#include "read/mysqldump/lexer.h"

#include <assert.h>
#include <strings.h>

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_word_byte(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26 || is_digit(byte) || byte == '_' || byte == '$' ||
           byte == '@' || byte >= 0x80;
}

static bool starts(const uint8_t *at, const uint8_t *end, const char *text)
{
    return at < end && *at == (uint8_t)*text &&
           bytes_start(bytes_of(at, (size_t)(end - at)), bytes_text(text));
}

static const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

size_t number_size(struct bytes text)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *digits = text.data + (text.size && *text.data == '-');
    const uint8_t *at = skip_digits(digits, end);
    if (at == digits)
        return 0;
    if (end - at > 1 && *at == '.' && is_digit(at[1]))
        at = skip_digits(at + 1, end);
    if (end - at > 1 && (*at | 0x20) == 'e') {
        digits = at + 1 + (at[1] == '-' || at[1] == '+');
        at = digits < end && is_digit(*digits) ? skip_digits(digits, end) : at;
    }
    return (size_t)(at - text.data);
}

/* ---- Where a lexeme ends. Each returns `end` if the text ends first. ---- */

/* Finds the first quote, from `at` on, that no backslash escapes. */
static inline const uint8_t *find_quote(const struct script_syntax *syntax, uint8_t quote,
                                        const uint8_t *at, const uint8_t *end)
{
    bool escapes = quote != '`' && !syntax->plain_backslash;
    if (syntax->charset->leads[0].first) {
        while (end - at > 1 && *at != quote)
            at += 1 + (charset_leads(syntax->charset, at) || (escapes && *at == '\\'));
        return at < end && *at == quote ? at : end;
    }
    for (const uint8_t *found; (found = memchr(at, quote, (size_t)(end - at))); at = found + 1) {
        const uint8_t *backslashes = found;
        while (escapes && backslashes > at && backslashes[-1] == '\\')
            backslashes--;
        if ((found - backslashes) % 2 == 0)
            return found;
    }
    return end;
}

static inline const uint8_t *quoted_end(const struct script_syntax *syntax, const uint8_t *at,
                                        const uint8_t *end)
{
    uint8_t quote = *at;
    while (at < end && *at == quote) { /* a doubled quote carries the string on */
        at = find_quote(syntax, quote, at + 1, end);
        at += at < end;
    }
    return at;
}

/* The size of the opening of a version comment, such as `/` `*!40101`; 0 if there is none. Nothing
 * runs that of the version 999999, in which mariadb-dump puts a command for its client. */
static size_t version_opening(const uint8_t *at, const uint8_t *end)
{
    size_t size = starts(at, end, "/*!") ? 3 : starts(at, end, "/*M!") ? 4 : 0;
    return !size || starts(at + size, end, "999999") ? 0
                                                     : (size_t)(skip_digits(at + size, end) - at);
}

/* The size of a space that is not ASCII, as text that was pasted has them; 0 if there is none. A
 * byte-order mark is one too: files that were joined keep theirs. */
static size_t wide_space(const uint8_t *at, const uint8_t *end)
{
    if (starts(at, end, "\u00a0"))
        return 2;
    return starts(at, end, "\u3000") || starts(at, end, "\ufeff") ? 3 : 0;
}

/* `at` if no comment starts there. */
static const uint8_t *comment_end(const uint8_t *at, const uint8_t *end)
{
    if (starts(at, end, "/*") && !version_opening(at, end)) {
        const uint8_t *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
        return close ? close + 2 : end;
    }
    if (*at == '#' ||
        (starts(at, end, "--") && (end - at == 2 || at[2] <= ' ' || wide_space(at + 2, end)))) {
        while (at < end && *at != '\n' && *at != '\r')
            at++;
    }
    return at;
}

static const uint8_t *word_end(const struct script_syntax *syntax, const uint8_t *at,
                               const uint8_t *end)
{
    while (at < end && is_word_byte(*at) && !wide_space(at, end) &&
           !starts(at, end, syntax->delimiter))
        at += 1 + (end - at > 1 && charset_leads(syntax->charset, at));
    return at;
}

static const uint8_t *skip_spaces(const uint8_t *at, const uint8_t *end)
{
    for (size_t size = 1; size && at < end; at += size) {
        size = *at <= ' '              ? 1
               : starts(at, end, "*/") ? 2
               : *at >= 0x80           ? wide_space(at, end)
                                       : version_opening(at, end);
    }
    return at;
}

static enum lexeme classify(const struct script_syntax *syntax, const uint8_t *at,
                            const uint8_t *end, const uint8_t **after)
{
    if (starts(at, end, syntax->delimiter)) {
        *after = at + strlen(syntax->delimiter);
        return LEXEME_DELIMITER;
    }
    if (*at == '\'' || *at == '"' || *at == '`') {
        *after = quoted_end(syntax, at, end);
        return *at == '`' ? LEXEME_NAME : LEXEME_STRING;
    }
    *after = at + number_size(bytes_of(at, (size_t)(end - at)));
    if (*after > at && word_end(syntax, *after, end) == *after)
        return LEXEME_NUMBER;
    if ((*after = word_end(syntax, at, end)) > at)
        return LEXEME_WORD;
    if ((*after = comment_end(at, end)) > at)
        return LEXEME_COMMENT;
    *after = at + 1;
    return LEXEME_SYMBOL;
}

HOT_PATH void lexer_step(struct lexer *lexer)
{
    const uint8_t *at = skip_spaces(lexer_after(lexer), lexer->end), *after = at;
    lexer->kind = at < lexer->end ? classify(lexer->syntax, at, lexer->end, &after) : LEXEME_END;
    lexer->text = bytes_of(at, (size_t)(after - at));
    if (after == lexer->end && lexer->kind != LEXEME_DELIMITER)
        lexer->kind = LEXEME_END;
}

void lexer_next(struct lexer *lexer)
{
    do
        lexer_step(lexer);
    while (lexer->kind == LEXEME_COMMENT);
}

bool lexer_at(const struct lexer *lexer, const char *words)
{
    while (lexer->kind == LEXEME_WORD && *words) {
        size_t size = strcspn(words, " ");
        if (size == lexer->text.size && !strncasecmp(words, (const char *)lexer->text.data, size))
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

bool lexer_take(struct lexer *lexer, const char *words)
{
    bool found = lexer_at(lexer, words);
    if (found)
        lexer_next(lexer);
    return found;
}

bool lexer_take_symbol(struct lexer *lexer, char symbol)
{
    bool found = lexer_at_symbol(lexer, symbol);
    if (found)
        lexer_next(lexer);
    return found;
}

void lexer_skip(struct lexer *lexer)
{
    if (lexer_at_symbol(lexer, '('))
        lexer_span_parenthesis(lexer);
    if (!lexer_done(lexer))
        lexer_next(lexer);
}

HOT_PATH bool lexer_span_parenthesis(struct lexer *lexer)
{
    assert(lexer_at_symbol(lexer, '('));
    const struct script_syntax *syntax = lexer->syntax;
    const uint8_t *start = lexer->text.data, *at = start + 1, *end = lexer->end;
    for (size_t depth = 1; at < end;) {
        uint8_t byte = *at;
        if (byte == (uint8_t)*syntax->delimiter && starts(at, end, syntax->delimiter)) {
            *lexer = (struct lexer){syntax, LEXEME_DELIMITER, bytes_of(at, 0), end};
            return false;
        }
        if (byte == '\'' || byte == '"' || byte == '`') {
            at = quoted_end(syntax, at, end);
        } else if (byte == '/' || byte == '-' || byte == '#') {
            const uint8_t *after = comment_end(at, end);
            at = after > at ? after : at + 1;
        } else {
            at++;
            depth += byte == '(';
            if (byte == ')' && --depth == 0) {
                lexer->text.size = (size_t)(at - start);
                return true;
            }
        }
    }
    *lexer = (struct lexer){syntax, LEXEME_END, bytes_of(start, (size_t)(end - start)), end};
    return false;
}

/* Writes what a backslash and `byte` stand for. Before % and _ the backslash stays. */
static uint8_t *put_escaped(uint8_t *out, uint8_t byte)
{
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\x1a";
    const char *letter = memchr(letters, byte, sizeof letters - 1);
    if (byte == '%' || byte == '_')
        *out++ = '\\';
    *out++ = letter ? (uint8_t)meanings[letter - letters] : byte;
    return out;
}

struct bytes lexer_unquote(const struct lexer *lexer, struct buf *room)
{
    if (lexer->kind != LEXEME_STRING && lexer->kind != LEXEME_NAME)
        return lexer->text;
    uint8_t quote = *lexer->text.data;
    struct bytes inner = bytes_of(lexer->text.data + 1, lexer->text.size - 2);
    bool escapes = quote != '`' && !lexer->syntax->plain_backslash;
    if (!memchr(inner.data, '\\', inner.size) && !memchr(inner.data, quote, inner.size))
        return inner;
    room->size = 0;
    uint8_t *out = buf_room(room, inner.size);
    if (!out)
        return bytes_of(inner.data, 0);
    /* The closing quote follows, so the byte after `at` can always be read. */
    for (const uint8_t *at = inner.data; at < inner.data + inner.size; at++) {
        if (escapes && *at == '\\') {
            out = put_escaped(out, *++at);
            continue;
        }
        if (charset_leads(lexer->syntax->charset, at))
            *out++ = *at++;
        else
            at += *at == quote;
        *out++ = *at;
    }
    room->size = (size_t)(out - room->data);
    return buf_view(room);
}
