/* A dump of MySQL or MariaDB: a script of SQL, from which the tables and their rows are taken.
 *
 *   dump.c        cuts the script into statements, and its INSERTs into chunks of rows
 *   statements.c  follows what the other statements say of the rows: database, zone, character set
 *   tables.c      reads CREATE, ALTER and DROP TABLE, and the head of an INSERT
 *   values.c      turns a chunk's rows into values
 *
 * The first three run on one thread at a time; values.c runs on every core. */
#ifndef READ_MYSQLDUMP_DUMP_H
#define READ_MYSQLDUMP_DUMP_H

#include "read/input.h"
#include "read/mysql_type.h"
#include "read/mysqldump/lexer.h"
#include "read/text_stream.h"

struct dump_column {
    struct bytes name; /* in UTF-8, with a final NUL */
    bool typed;        /* a CREATE TABLE has it; else only its name is known */
    struct mysql_type type;
    const struct charset *charset; /* in which the server keeps it; NULL if we do not know that */
    bool not_null;
    bool invisible; /* an INSERT has it only if it names it */
    bool inserted;  /* some INSERT has had it */
};

struct dump_table {
    const char *database; /* "" if the dump names none */
    const char *name;
    uint64_t hash;  /* of the two */
    bool dropped;   /* as the stand-in for a view is */
    bool reordered; /* by ALTER TABLE, so that `columns` are not in their order */
    bool zoneless;  /* it has had TIMESTAMP values while the dump set no zone */
    uint64_t rows;
    struct dump_column *columns; /* none if the dump has no CREATE TABLE for it */
    size_t column_count;
    const char *key[DW_KEY_COLUMNS_MAX]; /* the primary key, or else a unique one with no NULLs */
    size_t key_count;
    struct dump_insert *inserts; /* a list of the forms that its INSERTs have had */
};

/* The zone in which TIMESTAMP values are written: an offset, a named zone, or neither. */
struct dump_zone {
    char offset[sizeof "+00:00"];
    const struct zone *named;
};

/* All that is needed to read the rows of an INSERT. It never changes, so threads share it. */
struct dump_insert {
    struct bytes database, table;
    const struct dump_column *columns; /* in the order of a row's values */
    size_t width;
    bool keyed; /* the dump has given the table's columns and key before it */
    struct script_syntax syntax;
    struct dump_zone zone;
    bool reencoded; /* the file was converted to UTF-8 as a whole, and its binary strings with it */

    struct bytes head; /* as it was written, through VALUES */
    struct dump_insert *next;
};

/* ---- The script ---- */

struct dump;

struct dump *dump_new(struct text_stream *stream, dw_error *err); /* `stream` is kept */
void dump_free(struct dump *dump);

/* Sets the chunk's `text`, `insert` and `first_line` to the next rows that are of one form. The
 * text has nothing else but their line ends. False at the end, or with `chunk->text.err` failed:
 * `first_line` then says where. */
bool dump_next(struct dump *dump, struct chunk *chunk);

/* The tables so far, in their order; NULL after the last. Not while dump_next runs. */
const struct dump_table *dump_table_at(const struct dump *dump, size_t index);

/* Whether its comments say that it has only the rows which a condition chose. */
bool dump_is_filtered(const struct dump *dump);

/* ---- The rows ---- */

/* One thread's room for a row. Starts zeroed. */
struct dump_values {
    struct buf nodes, text, literal;
    struct converters converters;
    size_t count; /* of the last row's values */
};

void dump_values_free(struct dump_values *values);

/* Takes the row that starts `*rows` off it, and returns it as an object, which is valid until the
 * next call and has no more members than the INSERT has columns. `valid` says that all of the text
 * is UTF-8. NULL with `err` failed. */
struct json *dump_values_take(struct dump_values *values, const struct dump_insert *insert,
                              struct bytes *rows, bool valid, dw_error *err);

#endif
