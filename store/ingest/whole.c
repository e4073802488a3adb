/* Under `replace`, a source's plain rows of the day are removed before the new ones are written.
 * Under `full`, a source gets a *mark* after the rows, by which the load deletes every key that
 * they lack; a live table that applies deletes is truncated before them.
 *
 * 1. Nothing is covered after its first row has been written.
 * 2. The rows and the mark of a full ingest are duplicates only all together. A row that was taken
 *    for a duplicate of another file's would stand before that file's mark, and the new mark would
 *    delete it. So their identities are *salted* with a digest of all the rows; or, if a route
 *    forces a write before the digest is known, with the number of the run. */
#include "ingest/whole.h"

#include <stdio.h>

#include "base/hash.h"
#include "ingest/ingest.h"
#include "ingest/live.h"

struct member {
    char name[sizeof "live." + DW_NAME_BYTES_MAX];
    bool cleared; /* what comes before its rows has been done */
};

#define MEMBER_EACH(member_, whole)                                                                \
    for (struct member * (member_) = BUF_ITEMS(&(whole)->members, struct member);                  \
         (member_) && (uint8_t *)(member_) < (whole)->members.data + (whole)->members.size;        \
         (member_)++)

/* ---- What is covered ---- */

void whole_cover(dw_ingest *self, const struct relation *relation)
{
    bool is_live = relation->kind == KIND_LIVE;
    if (is_live ? !self->options.full || !relation->apply_deletes
                : !self->options.full && !self->options.replace)
        return;
    MEMBER_EACH (member, &self->whole)
        if (strcmp(member->name, relation->name) == 0)
            return;
    if (self->options.full && !relation->apply_deletes)
        err_set(&self->err, DW_USAGE,
                worded("a full ingest deletes keys, and %s has no \"deletes\": \"apply\""),
                relation->name);
    else if (self->options.reading.kind == DW_INPUT_SQL && relation_is_sharded(relation))
        store_notice(self->store,
                     "%s has a * in its \"from\": the dump is taken to hold all of those tables",
                     relation->name);
    struct member added = {0};
    snprintf(added.name, sizeof added.name, "%s", relation->name);
    buf_add(&self->whole.members, &added, sizeof added);
}

static bool takes_table(const dw_ingest *self, const struct relation *relation,
                        const char *database, const char *table)
{
    return (!self->setup.only || strcmp(relation->name, self->setup.only) == 0) &&
           relation_is_fed(relation,
                           &(struct upstream_table){*database ? database : NULL, "", table});
}

void whole_cover_table(dw_ingest *self, const char *database, const char *table)
{
    SCHEMA_EACH (relation, self->schema)
        if (takes_table(self, relation, database, table))
            whole_cover(self, relation);
}

void dump_warn_of_times(const dw_store *store, const struct schema *schema,
                        const struct dump_table *table, const char *origin)
{
    if (!table->column_count)
        store_notice(store,
                     "%s has no CREATE TABLE for %s: a TIMESTAMP is read as a DATETIME, without "
                     "the file's zone, and a BIT as bytes",
                     origin, table->name);
    else if (table->zoneless)
        store_notice(store,
                     "%s sets no time zone, so the TIMESTAMP columns of %s are taken to be in %s; "
                     "if they are in UTC, start the file with SET time_zone = '+00:00';",
                     origin, table->name, schema->zone_name);
}

void whole_end_dump(dw_ingest *self, const struct dump *dump, const char *origin)
{
    const struct dump_table *table;
    if (self->options.full && dump_is_filtered(dump))
        store_notice(self->store,
                     "%s was made with --where, and is taken for whole tables: the keys that the "
                     "condition left out are deleted",
                     origin);
    for (size_t i = 0; !failed(&self->err) && (table = dump_table_at(dump, i)); i++) {
        if (table->dropped)
            continue;
        whole_cover_table(self, table->database, table->name);
        bool taken = false;
        SCHEMA_EACH (relation, self->schema)
            taken |= takes_table(self, relation, table->database, table->name);
        if (taken)
            dump_warn_of_times(self->store, self->schema, table, origin);
    }
}

/* ---- Writing ---- */

static struct record mark_of(const dw_ingest *self, uint64_t salt, uint64_t arrival)
{
    return (struct record){.stated = self->rows_time,
                           .identity = salt,
                           .op = OP_TRUNCATE,
                           .dated = self->options.day != DW_DAY_NONE,
                           .place = {.time = self->rows_time, .plain = true},
                           .arrival = arrival,
                           .run = self->run.number};
}

static void clear(dw_ingest *self, const struct relation *relation, uint64_t salt)
{
    if (relation->kind == KIND_LIVE) {
        struct live_writer writer;
        struct record truncate = mark_of(self, salt, 0);
        live_writer_open(&writer, &self->txn, relation);
        live_add(&writer, &truncate);
        live_writer_close(&writer);
    } else if (self->options.replace) {
        struct source_writer writer;
        dw_day day = calendar_day(&self->calendar, self->rows_time);
        source_writer_open(&writer, &self->txn, relation);
        if (day > writer.state.sealed_through)
            source_remove(&writer, day, 0);
        source_writer_close(&writer);
    }
}

uint64_t whole_before_batch(dw_ingest *self)
{
    struct whole *whole = &self->whole;
    whole->written_early |= !whole->ending;
    uint64_t of_run = hash_bytes(bytes_text("run"), self->run.number);
    uint64_t salt = !self->options.full ? 0 : whole->written_early ? of_run : whole->digest;
    MEMBER_EACH (member, whole) {
        const struct relation *relation =
            member->cleared ? NULL : schema_require(self->txn.schema, member->name, &self->err);
        if (relation)
            clear(self, relation, salt);
        member->cleared = true;
    }
    return salt;
}

static void add_mark(dw_ingest *self, const struct relation *source, struct record mark)
{
    struct source_writer writer;
    dw_day day = calendar_day(&self->calendar, self->rows_time);
    source_writer_open(&writer, &self->txn, source);
    if (day <= writer.state.sealed_through)
        err_set(&self->err, DW_DATA, "%s is sealed in %s", DAY_TEXT(day), source->name);
    else
        source_add(&writer, &mark, day);
    source_writer_close(&writer);
}

void whole_after_batch(dw_ingest *self, uint64_t salt, uint64_t *arrival)
{
    if (!self->options.full || !self->whole.ending)
        return;
    MEMBER_EACH (member, &self->whole) {
        const struct relation *relation =
            schema_require(self->txn.schema, member->name, &self->err);
        if (relation && relation->kind == KIND_SOURCE)
            add_mark(self, relation, mark_of(self, salt, (*arrival)++));
    }
}
