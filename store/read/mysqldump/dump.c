/* Cuts a dump into pieces, and gathers its rows into chunks. A piece is a comment, a statement, the
 * head of an INSERT, one of its rows, or what parts two rows. So an INSERT may be of any length.
 *
 * 1. A piece is taken whole or not at all: if the text ends within it, more is read, and it is
 *    looked at again from its start. None may be over DW_LINE_BYTES_MAX.
 * 2. A chunk's rows all have one `struct dump_insert`, and may come from many statements.
 * 3. A chunk has every line end from its first row to its last, so its lines can be numbered. */
#include <assert.h>
#include <stdlib.h>

#include "read/fields.h"
#include "read/mysqldump/script.h"

enum expecting { EXPECT_STATEMENT, EXPECT_ROW, EXPECT_COMMA };

enum outcome {
    PIECE_TAKEN,
    PIECE_UNFINISHED, /* the text ends within it */
    PIECE_DEFERRED    /* a row for the next chunk */
};

struct dump {
    struct text_stream *stream;
    struct script script;
    struct buf text;
    size_t at;      /* where the next piece starts in `text` */
    size_t counted; /* how far `text` has been looked over for line ends */
    uint64_t line;  /* the line there */
    bool ended;     /* all of the file is in `text` */

    enum expecting expecting;
    const struct dump_insert *insert; /* of the statement at hand */
    const char *insert_database;      /* the current database when that was looked up */
};

struct dump *dump_new(struct text_stream *stream, dw_error *err)
{
    struct dump *dump = alloc(err, 1, sizeof *dump);
    if (!dump)
        return NULL;
    dump->stream = stream;
    dump->line = 1;
    dump->script = (struct script){.syntax = {.charset = charset_utf8, .delimiter = ";"},
                                   .names = charset_utf8,
                                   .reencoded = stream->encoding,
                                   .database = ""};
    return dump;
}

void dump_free(struct dump *dump)
{
    if (!dump)
        return;
    struct script *script = &dump->script;
    for (size_t i = 0; i < BUF_COUNT(&script->zones, struct zone *); i++)
        zone_close(BUF_ITEMS(&script->zones, struct zone *)[i]);
    converters_close(&script->converters);
    arena_free(&script->arena);
    buf_free(&script->zones);
    buf_free(&script->tables);
    buf_free(&script->literal);
    buf_free(&script->converted);
    buf_free(&dump->text);
    free(dump);
}

const struct dump_table *dump_table_at(const struct dump *dump, size_t index)
{
    const struct buf *tables = &dump->script.tables;
    return index < BUF_COUNT(tables, struct dump_table *)
               ? BUF_ITEMS(tables, struct dump_table *)[index]
               : NULL;
}

bool dump_is_filtered(const struct dump *dump)
{
    return dump->script.filtered;
}

/* ---- The text ---- */

static struct bytes pending(const struct dump *dump)
{
    return dump->text.data ? bytes_of(dump->text.data + dump->at, dump->text.size - dump->at)
                           : bytes_text("");
}

/* The line on which the next piece starts. */
static uint64_t current_line(struct dump *dump)
{
    if (dump->at > dump->counted)
        dump->line +=
            count_byte(bytes_of(dump->text.data + dump->counted, dump->at - dump->counted), '\n');
    dump->counted = dump->at;
    return dump->line;
}

/* Moves on to `to`, past text that is no row. */
static void pass(struct dump *dump, const uint8_t *to, struct chunk *chunk)
{
    for (const uint8_t *at = pending(dump).data; at < to; at++, dump->at++) {
        if (*at == '\n' && chunk->text.size)
            buf_byte(&chunk->text, '\n');
    }
}

static void refuse_long_piece(struct dump *dump)
{
    err_set(dump->script.err, DW_DATA,
            "the %s is longer than the limit of 16 MiB, or a quote in it is not closed",
            dump->expecting == EXPECT_STATEMENT ? "statement" : "row");
}

/* Reads until the unfinished piece has twice its text, so that it is looked at only a few times. */
static bool read_more(struct dump *dump)
{
    struct buf *text = &dump->text;
    size_t kept = pending(dump).size;
    if (kept > DW_LINE_BYTES_MAX + 1)
        refuse_long_piece(dump);
    current_line(dump);
    if (dump->at)
        memmove(text->data, text->data + dump->at, kept);
    text->size = kept;
    dump->at = dump->counted = 0;
    while (text->size <= 2 * kept && text->size <= DW_LINE_BYTES_MAX + 1 && !dump->stream->ended) {
        if (!text_stream_step(dump->stream, text))
            return false;
    }
    dump->ended = dump->stream->ended;
    if (dump->ended)
        buf_add(text, "\n\n", 2); /* the last lexeme, even a comment, then ends before the text */
    return !failed(text->err);
}

/* ---- Pieces. The lexer stands on the first lexeme of each. ---- */

/* The client's command, which ends with its line. */
static enum outcome take_delimiter(struct dump *dump, struct lexer *lexer, struct chunk *chunk)
{
    char *delimiter = dump->script.syntax.delimiter;
    const uint8_t *start = lexer_after(lexer), *at;
    while (start < lexer->end && (*start == ' ' || *start == '\t'))
        start++;
    for (at = start; at<lexer->end && * at> ' ';)
        at++;
    if (at == lexer->end)
        return PIECE_UNFINISHED;
    size_t size = (size_t)(at - start);
    if (!size || size >= sizeof dump->script.syntax.delimiter || strchr("'\"`(),", *start))
        err_set(dump->script.err, DW_DATA, "DELIMITER is not followed by a usable delimiter");
    else
        *(char *)mempcpy(delimiter, start, size) = '\0';
    dump->insert = NULL;
    pass(dump, at, chunk);
    return PIECE_TAKEN;
}

static enum outcome take_head(struct dump *dump, struct lexer *lexer, struct chunk *chunk)
{
    struct lexer first = *lexer;
    while (!lexer_done(lexer) && !lexer_at(lexer, "values value select set"))
        lexer_skip(lexer);
    if (lexer->kind == LEXEME_END)
        return PIECE_UNFINISHED;
    struct bytes head = bytes_of(first.text.data, (size_t)(lexer_after(lexer) - first.text.data));
    if (lexer_at(lexer, "values value"))
        dump->insert = tables_insert(&dump->script, &first, head);
    else
        err_set(dump->script.err, DW_DATA, "the INSERT has no VALUES, so its rows cannot be read");
    dump->insert_database = dump->script.database;
    dump->expecting = EXPECT_ROW;
    pass(dump, lexer_after(lexer), chunk);
    return PIECE_TAKEN;
}

/* Where each row has an INSERT of its own, the head is mostly that of the one before. */
static bool take_same_head(struct dump *dump, const struct lexer *lexer, struct chunk *chunk)
{
    struct bytes rest = bytes_of(lexer->text.data, (size_t)(lexer->end - lexer->text.data));
    if (!dump->insert || dump->insert_database != dump->script.database ||
        !bytes_start(rest, dump->insert->head))
        return false;
    dump->expecting = EXPECT_ROW;
    pass(dump, rest.data + dump->insert->head.size, chunk);
    return true;
}

static enum outcome take_statement(struct dump *dump, struct lexer *lexer, struct chunk *chunk)
{
    if (take_same_head(dump, lexer, chunk))
        return PIECE_TAKEN;
    if (lexer_at(lexer, "insert replace"))
        return take_head(dump, lexer, chunk);
    if (lexer_at(lexer, "delimiter"))
        return take_delimiter(dump, lexer, chunk);
    struct lexer first = *lexer;
    while (!lexer_done(lexer))
        lexer_next(lexer);
    if (lexer->kind == LEXEME_END)
        return PIECE_UNFINISHED;
    first.end = lexer_after(lexer);
    dump->insert = NULL;
    script_statement(&dump->script, &first);
    if (!failed(dump->script.err))
        pass(dump, first.end, chunk);
    return PIECE_TAKEN;
}

static enum outcome refuse_insert(struct dump *dump)
{
    err_set(dump->script.err, DW_DATA, "the INSERT into %s is broken: %s", dump->script.last->name,
            dump->expecting == EXPECT_ROW ? "a row in parentheses should come here"
                                          : "a comma or its end should come here");
    return PIECE_TAKEN;
}

static enum outcome take_row(struct dump *dump, struct lexer *lexer, struct chunk *chunk)
{
    assert(dump->insert);
    if (chunk->text.size && chunk->insert != dump->insert)
        return PIECE_DEFERRED;
    if (!lexer_at_symbol(lexer, '(') || !lexer_span_parenthesis(lexer))
        return lexer->kind == LEXEME_END ? PIECE_UNFINISHED : refuse_insert(dump);
    if (lexer->text.size > DW_LINE_BYTES_MAX) {
        refuse_long_piece(dump);
        return PIECE_TAKEN;
    }
    if (!chunk->text.size) {
        chunk->insert = dump->insert;
        chunk->first_line = current_line(dump);
    }
    buf_bytes(&chunk->text, lexer->text);
    dump->at += lexer->text.size;
    dump->script.last->rows++;
    dump->expecting = EXPECT_COMMA;
    return PIECE_TAKEN;
}

static enum outcome take_comma(struct dump *dump, struct lexer *lexer, struct chunk *chunk)
{
    /* ON DUPLICATE KEY UPDATE, and an alias before it, are then passed over as a statement. */
    if (lexer_at(lexer, "on as")) {
        dump->expecting = EXPECT_STATEMENT;
        return PIECE_TAKEN;
    }
    if (lexer->kind == LEXEME_DELIMITER)
        dump->expecting = EXPECT_STATEMENT;
    else if (lexer_at_symbol(lexer, ','))
        dump->expecting = EXPECT_ROW;
    else
        return refuse_insert(dump);
    pass(dump, lexer_after(lexer), chunk);
    return PIECE_TAKEN;
}

static enum outcome take_piece(struct dump *dump, struct chunk *chunk)
{
    struct lexer lexer = lexer_of(&dump->script.syntax, pending(dump));
    lexer_step(&lexer);
    /* With one or two bytes to go, `-` or `/` could still become a comment. */
    bool near_end = !dump->ended && lexer.end - lexer_after(&lexer) < 2;
    if (lexer.kind == LEXEME_END || near_end)
        return PIECE_UNFINISHED;
    pass(dump, lexer.text.data, chunk);
    if (lexer.kind == LEXEME_COMMENT) {
        script_comment(&dump->script, lexer.text);
        pass(dump, lexer_after(&lexer), chunk);
        return PIECE_TAKEN;
    }
    return dump->expecting == EXPECT_ROW     ? take_row(dump, &lexer, chunk)
           : dump->expecting == EXPECT_COMMA ? take_comma(dump, &lexer, chunk)
                                             : take_statement(dump, &lexer, chunk);
}

/* At the end of the file. */
static void check_end(struct dump *dump)
{
    struct script *script = &dump->script;
    struct lexer lexer = lexer_of(&script->syntax, pending(dump));
    lexer_step(&lexer);
    if (dump->expecting != EXPECT_STATEMENT)
        err_set(script->err, DW_DATA, DUMP_IS_CUT ": it ends within an INSERT into %s",
                script->last->name);
    else if (lexer.text.size)
        err_set(script->err, DW_DATA, DUMP_IS_CUT "%s: it ends within a statement",
                script->tables.size || script->opened ? "" : ", or is no SQL");
    script_check_whole(script);
}

bool dump_next(struct dump *dump, struct chunk *chunk)
{
    struct script *script = &dump->script;
    dw_error *err = script->err = chunk->text.err;
    dump->text.err = script->arena.err = script->tables.err = script->zones.err = err;
    script->literal.err = script->converted.err = err;
    chunk->text.size = 0;
    while (!failed(err) && chunk->text.size < STREAM_STEP_BYTES / 2) {
        enum outcome outcome = take_piece(dump, chunk);
        if (outcome == PIECE_TAKEN)
            continue;
        if (outcome == PIECE_UNFINISHED && dump->ended && !chunk->text.size)
            check_end(dump);
        if (outcome == PIECE_DEFERRED || dump->ended || !read_more(dump))
            break;
    }
    if (failed(err))
        chunk->first_line = current_line(dump);
    return chunk->text.size && !failed(err);
}
