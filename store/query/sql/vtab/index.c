#include "query/sql/vtab/index.h"

#include <stdlib.h>

#include "base/hash.h"

enum { OVERLAPPING_MAX = 4 };

/* Entries are numbered from 1; 0 ends a chain. */
struct entry {
    struct row_ref row;
    uint32_t hash;
    uint32_t next;
};

struct row_index {
    struct row_index *next;
    size_t column;
    struct scan_range range;
    struct buf entries;
    struct arena rows; /* copies, if the range is timed */
    uint32_t *buckets; /* NULL until it is built */
    size_t bucket_count;
};

/* Values that are equal under any affinity hash alike: 7, 7.0 and '07'. */
static uint32_t hash_value(struct exact *exact, const struct sql_value *value)
{
    double real = value->type == SQLITE_INTEGER ? (double)value->integer : value->real;
    if (value->type == SQLITE_TEXT) {
        int64_t integer;
        if (!text_may_be_number(value->text))
            return (uint32_t)hash_bytes(value->text, 0);
        real = text_is_integer(value->text, &integer) ? (double)integer
                                                      : exact_read(exact, value->text);
    }
    real += 0.0; /* no negative zero */
    return (uint32_t)hash_bytes(bytes_of(&real, sizeof real), 0);
}

static void add_row(struct vtab *table, struct row_index *index, const struct row_ref *row,
                    void *memory)
{
    const struct vtab_set *set = table->set;
    struct decoded *view =
        decoded_of(memory, set->txn->schema, table->relation, row, set->txn->err);
    dw_value stored = {0};
    if (view)
        decoded_value(view, index->column, &stored);
    if (stored.type == DW_NULL)
        return;
    struct room room;
    struct sql_value value = value_for_sql(set->exact, &stored, &room);
    struct entry entry = {.row = *row, .hash = hash_value(set->exact, &value)};
    if (index->range.timed) {
        entry.row.key.data = (const uint8_t *)arena_string(&index->rows, row->key);
        entry.row.row.data = (const uint8_t *)arena_string(&index->rows, row->row);
    }
    buf_add(&index->entries, &entry, sizeof entry);
}

static void link_entries(struct row_index *index, dw_error *err)
{
    struct entry *entries = BUF_ITEMS(&index->entries, struct entry);
    size_t count = BUF_COUNT(&index->entries, struct entry);
    if (count >= UINT32_MAX) {
        err_memory(err);
        return;
    }
    index->bucket_count = count + 1;
    index->buckets = alloc(err, index->bucket_count, sizeof *index->buckets);
    for (; index->buckets && count; count--) {
        uint32_t *bucket = &index->buckets[entries[count - 1].hash % index->bucket_count];
        entries[count - 1].next = *bucket;
        *bucket = (uint32_t)count;
    }
}

static void build(struct vtab *table, struct row_index *index)
{
    const struct txn *txn = table->set->txn;
    struct scan *scan = scan_open(txn, table->relation);
    void *memory = alloc(txn->err, 1, decoded_size(table->relation));
    if (scan && memory)
        scan_start(scan, &index->range);
    for (struct row_ref row;
         !store_cancelled(txn->store, txn->err) && !failed(txn->err) && scan_next(scan, &row);)
        add_row(table, index, &row, memory);
    scan_close(scan);
    free(memory);
    if (!failed(txn->err))
        link_entries(index, txn->err);
}

static bool is_one_partition(const struct scan_range *range)
{
    return !range->as_of && range->dt_from == range->dt_through;
}

/* Moves what it finds to the front of the list. */
static struct row_index *find(struct vtab *table, size_t column, const struct scan_range *range)
{
    for (struct row_index **link = &table->indexes; *link; link = &(*link)->next) {
        struct row_index *index = *link;
        if (index->column != column || index->range.as_of != range->as_of ||
            index->range.timed != range->timed || index->range.at != range->at ||
            index->range.dt_from != range->dt_from || index->range.dt_through != range->dt_through)
            continue;
        *link = index->next;
        index->next = table->indexes;
        return table->indexes = index;
    }
    return NULL;
}

/* A range may change with each outer row. Single partitions do not overlap, so each can have its
 * index; of other ranges only a few can, after which one index of the whole table serves. */
static struct row_index *find_or_note(struct vtab *table, size_t column, struct scan_range range)
{
    struct row_index *index = find(table, column, &range);
    if (index)
        return index;
    size_t overlapping = 0;
    for (index = table->indexes; index; index = index->next)
        overlapping += index->column == column && !is_one_partition(&index->range);
    if (overlapping >= OVERLAPPING_MAX && !is_one_partition(&range)) {
        range.dt_from = EVERY_DAY.from;
        range.dt_through = EVERY_DAY.through;
        index = find(table, column, &range);
        if (index || range.as_of)
            return index;
    }
    dw_error *err = table->set->txn->err;
    index = alloc(err, 1, sizeof *index);
    if (index) {
        range.from = range.through = (struct bytes){0};
        *index = (struct row_index){.next = table->indexes,
                                    .column = column,
                                    .range = range,
                                    .entries.err = err,
                                    .rows.err = err};
        table->indexes = index;
    }
    return NULL;
}

bool index_start(struct vtab *table, size_t column, const struct range *range,
                 struct index_walk *walk)
{
    const struct vtab_set *set = table->set;
    struct sql_value value = value_of_argument(range->joined, set->txn->err);
    /* Against text, a double may be compared as its first 15 digits. */
    if (value.type == SQLITE_FLOAT && table->relation->columns[column].type.id == DW_TEXT)
        return false;
    struct row_index *index = find_or_note(table, column, range->scan);
    if (index && !index->buckets)
        build(table, index);
    if (!index || !index->buckets)
        return false;
    uint32_t hash = hash_value(set->exact, &value);
    *walk = (struct index_walk){index, hash, index->buckets[hash % index->bucket_count]};
    return true;
}

bool index_next(struct index_walk *walk, struct row_ref *row)
{
    while (walk->next) {
        const struct entry *entry = BUF_ITEMS(&walk->index->entries, struct entry) + walk->next - 1;
        walk->next = entry->next;
        if (entry->hash == walk->hash) {
            *row = entry->row;
            return true;
        }
    }
    return false;
}

void indexes_free(struct vtab *table)
{
    while (table->indexes) {
        struct row_index *index = table->indexes;
        table->indexes = index->next;
        buf_free(&index->entries);
        arena_free(&index->rows);
        free(index->buckets);
        free(index);
    }
}
