#include "input/postgresql/pgoutput.h"

#include "input/postgresql/value.h"
#include "log.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

struct tuple {
    dw_value *values;
    bool *absent;
};

/* A table as the server last described it. It does so before the table's first change in a stream,
 * and again after DDL. */
struct relation {
    uint32_t oid;
    struct table *table;
    uint32_t *types;
    struct tuple before, after;

    uint64_t asked_in; /* the transaction for which the next two hold */
    bool captured, partitioned;
};

static bool fail_unreadable(struct pgoutput *self, const char *what, dw_error *err)
{
    self->unreadable = true;
    return fail(err, DW_STORE, "the log has %s", what);
}

static bool is_used_up(struct pgoutput *self, const struct cursor *in, dw_error *err)
{
    return (!in->bad && !in->left) || fail_unreadable(self, "a malformed message", err);
}

static const char *take_string(struct cursor *in)
{
    const uint8_t *end = in->left ? memchr(in->at, '\0', in->left) : NULL;
    struct span text = take(in, end ? (size_t)(end - in->at) + 1 : SIZE_MAX);
    return end ? (const char *)text.data : "";
}

/* ---- Relations ---- */

static int compare_relations(const void *a, const void *b)
{
    const struct relation *x = a, *y = b;
    return (x->oid > y->oid) - (x->oid < y->oid);
}

static void relation_free(void *item)
{
    struct relation *relation = item;
    table_free(relation->table);
    free(relation->types);
    free(relation->before.values);
    free(relation->before.absent);
    free(relation);
}

void pgoutput_free(struct pgoutput *self)
{
    tdestroy(self->relations, relation_free);
    self->relations = NULL;
    self->described = NULL;
}

static bool read_columns(struct relation *relation, struct cursor *in, dw_error *err)
{
    size_t count = take_network(in, 2);
    relation->types = calloc(count + 1, sizeof(uint32_t));
    relation->before = (struct tuple){calloc(2 * count + 1, sizeof(dw_value)),
                                      calloc(2 * count + 1, sizeof(bool))};
    if (!relation->types || !relation->before.values || !relation->before.absent)
        return fail_memory(err);
    relation->after =
        (struct tuple){relation->before.values + count, relation->before.absent + count};
    for (size_t i = 0; i < count && !in->bad; i++) {
        take(in, 1); /* a flag for the key, which REPLICA IDENTITY FULL sets for every column */
        struct table_column column = {.name = take_string(in)};
        struct pg_type type = {.oid = (uint32_t)take_network(in, 4)};
        type.modifier = (int32_t)(uint32_t)take_network(in, 4);
        char room[DW_TYPE_TEXT_BYTES];
        pg_describe(type, &column, room);
        relation->types[i] = type.oid;
        if (!table_add_column(relation->table, &column, err))
            return false;
    }
    return true;
}

/* NULL if it is not captured, or not known. */
static const struct table *stored_as(const struct pgoutput *self, const struct table *table)
{
    const struct table *stored = NULL;
    return table && self->sink->captures(self->sink, &table->name, &stored) ? stored : NULL;
}

/* The log has no DDL, but other columns show that there has been some. */
static bool notice_columns(struct pgoutput *self, const struct table *table)
{
    const struct table *stored = stored_as(self, table);
    return !stored || table_has_same_names(stored, table) ||
           self->sink->doubt(self->sink, &table->name, DOUBT_DDL);
}

/* So does another partition, which is described right after its root. It may be gone again, with
 * its rows, before the catalog is next asked. */
static bool notice_partition(struct pgoutput *self, uint32_t oid)
{
    const struct table *root = stored_as(self, self->described);
    char listed[16];
    snprintf(listed, sizeof listed, " %u ", oid);
    return !root || !root->detail || strstr(root->detail, listed) ||
           self->sink->doubt(self->sink, &self->described->name, DOUBT_DDL);
}

static bool read_relation(struct pgoutput *self, struct cursor *in, dw_error *err)
{
    struct relation *relation = calloc(1, sizeof *relation);
    if (!relation)
        return fail_memory(err);
    relation->oid = (uint32_t)take_network(in, 4);
    struct table_name name = {.database = self->database, .schema = take_string(in)};
    name.table = take_string(in);
    take(in, 1); /* the kind of replica identity */
    bool ok = (relation->table = table_new(&name, err)) && read_columns(relation, in, err) &&
              is_used_up(self, in, err);
    bool noticed = !ok || notice_partition(self, relation->oid);
    struct relation **place = ok ? tsearch(relation, &self->relations, compare_relations) : NULL;
    if (!place) {
        relation_free(relation);
        return ok && fail_memory(err);
    }
    if (*place != relation) {
        relation_free(*place);
        *place = relation;
    }
    self->described = relation->table;
    return noticed && notice_columns(self, relation->table);
}

static struct relation *take_relation(struct pgoutput *self, struct cursor *in, dw_error *err)
{
    struct relation sought = {.oid = (uint32_t)take_network(in, 4)};
    struct relation **place = tfind(&sought, &self->relations, compare_relations);
    if (!place || !self->in_transaction) {
        fail_unreadable(self, "a change outside a transaction, or of an unknown table", err);
        return NULL;
    }
    struct relation *relation = *place;
    if (relation->asked_in != self->transactions) {
        const struct table *stored = NULL;
        relation->captured = self->sink->captures(self->sink, &relation->table->name, &stored);
        relation->partitioned = !stored || stored->detail;
        relation->asked_in = self->transactions;
    }
    return relation;
}

/* ---- Changes ---- */

/* An old row that is only a key has NULL for the other columns: pass `null_is_absent`. */
static void read_tuple(const struct relation *relation, struct cursor *in, struct tuple tuple,
                       bool null_is_absent)
{
    size_t count = relation->table->column_count;
    in->bad |= take_network(in, 2) != count;
    for (size_t i = 0; i < count && !in->bad; i++) {
        uint64_t kind = take_network(in, 1); /* text, NULL, or a large value that is unchanged */
        tuple.values[i] = (dw_value){.type = DW_NULL};
        tuple.absent[i] = kind == 'u' || (kind == 'n' && null_is_absent);
        if (kind == 't') {
            struct span text = take(in, take_network(in, 4));
            in->bad |=
                !pg_value(relation->types[i], (char *)text.data, text.size, &tuple.values[i]);
        } else if (kind != 'n' && kind != 'u') {
            in->bad = true;
        }
    }
}

/* 'K' comes before an old key, 'O' before a whole old row, and 'N' before a new row. A partition
 * may give only its key where its root's setting makes the server say 'O'. */
static bool read_change(struct pgoutput *self, struct cursor *in, enum change change, dw_error *err)
{
    struct relation *relation = take_relation(self, in, err);
    if (!relation || !relation->captured)
        return relation;
    uint64_t kind = take_network(in, 1);
    bool has_before = change != CHANGE_INSERT && (kind == 'K' || kind == 'O');
    bool has_after = change != CHANGE_DELETE;
    if (has_before)
        read_tuple(relation, in, relation->before, kind == 'K' || relation->partitioned);
    if (has_after) {
        in->bad |= (has_before ? take_network(in, 1) : kind) != 'N';
        read_tuple(relation, in, relation->after, false);
    }
    in->bad |= !has_before && !has_after;
    struct image before = {relation->before.values, relation->before.absent};
    struct image after = {relation->after.values, relation->after.absent};
    return is_used_up(self, in, err) &&
           self->sink->change(self->sink, relation->table, change, has_before ? &before : NULL,
                              has_after ? &after : NULL);
}

static bool read_truncate(struct pgoutput *self, struct cursor *in, dw_error *err)
{
    uint64_t count = take_network(in, 4);
    take(in, 1); /* CASCADE and RESTART IDENTITY; the tables that a cascade reached are listed */
    for (; count > 0 && !in->bad; count--) {
        const struct relation *relation = take_relation(self, in, err);
        if (!relation || (relation->captured && !self->sink->change(self->sink, relation->table,
                                                                    CHANGE_TRUNCATE, NULL, NULL)))
            return false;
    }
    return is_used_up(self, in, err);
}

/* ---- Transactions ---- */

log_mark pgoutput_commit_ahead(struct span message)
{
    struct cursor in = cursor_of(message);
    return take_network(&in, 1) == 'B' ? take_network(&in, 8) : 0;
}

static bool read_begin(struct pgoutput *self, struct cursor *in, dw_error *err)
{
    take(in, 8 + 8 + 4); /* the commit's place and time, and the transaction's id */
    in->bad |= self->in_transaction;
    self->in_transaction = true;
    self->transactions++;
    return is_used_up(self, in, err);
}

static bool read_commit(struct pgoutput *self, struct cursor *in, dw_error *err)
{
    take(in, 1 + 8); /* flags, and where the commit record starts */
    log_mark end = take_network(in, 8);
    dw_instant time = (dw_instant)(take_network(in, 8) + PG_EPOCH);
    in->bad |= !self->in_transaction;
    if (!is_used_up(self, in, err) || !self->sink->commit(self->sink, time))
        return false;
    self->in_transaction = false;
    self->delivered = end;
    return true;
}

bool pgoutput_read(struct pgoutput *self, uint8_t *message, size_t size, dw_error *err)
{
    struct cursor in = cursor_of(span_of(message, size));
    uint64_t kind = take_network(&in, 1);
    if (kind != 'R' && kind != 'Y')
        self->described = NULL;
    switch (kind) {
    case 'B':
        return read_begin(self, &in, err);
    case 'C':
        return read_commit(self, &in, err);
    case 'R':
        return read_relation(self, &in, err);
    case 'I':
        return read_change(self, &in, CHANGE_INSERT, err);
    case 'U':
        return read_change(self, &in, CHANGE_UPDATE, err);
    case 'D':
        return read_change(self, &in, CHANGE_DELETE, err);
    case 'T':
        return read_truncate(self, &in, err);
    case 'O': /* the origin of a replicated transaction */
    case 'Y': /* the name of a user's type */
        return true;
    default:
        return fail_unreadable(self, "a message of an unknown kind", err);
    }
}
