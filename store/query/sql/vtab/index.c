#include "query/sql/vtab/index.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/day.h"
#include "base/hash.h"

enum {
    OVERLAPPING_MAX = 4,
    ROWS_A_SEEK = 16,         /* that can be indexed in the time of one seek */
    KEYED_ROWS_MAX = 4 << 20, /* in all of a statement's indexes by key: 288 MiB */
    KEYED_CHAIN_MAX = 16      /* beyond which a seek finds a few of a key's rows sooner */
};

/* Entries are numbered from 1; 0 ends a chain. */
struct entry {
    struct row_ref row;
    uint32_t hash;
    uint32_t next;
};

struct row_index {
    struct row_index *next;
    size_t column, key_columns; /* it is by that column, unless it is by some key columns */
    struct scan_range range;
    struct kv_total total; /* of the table, and */
    uint64_t seeks;        /* so far, and the last key, if it is by key */
    uint64_t last_key;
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

/* False for NULL, which equals nothing. */
static bool hash_column(const struct vtab *table, size_t column, const struct row_ref *row,
                        void *memory, uint32_t *hash)
{
    const struct vtab_set *set = table->set;
    struct decoded *view =
        decoded_lazily(memory, set->txn->schema, table->relation, row, set->txn->err);
    dw_value stored = {0};
    if (view && decoded_find(view, column, set->txn->err))
        decoded_value(view, column, &stored);
    struct room room;
    struct sql_value value = value_for_sql(set->exact, &stored, &room);
    *hash = hash_value(set->exact, &value);
    return stored.type != DW_NULL;
}

static uint32_t hash_key(const struct relation *relation, const struct row_index *index,
                         struct bytes key)
{
    size_t count = index->key_columns;
    if (count == relation->key_count)
        return (uint32_t)hash_bytes(key, 0);
    struct unpack in = unpack_of(key);
    struct key_room room;
    struct cell cell;
    room.used = 0;
    for (size_t i = 0; i < count && key_take(&in, &relation->key[i]->type, &cell, &room); i++)
        continue;
    return (uint32_t)hash_bytes(bytes_of(key.data, key.size - in.left), 0);
}

static void add_row(struct vtab *table, struct row_index *index, const struct row_ref *row,
                    void *memory)
{
    struct entry entry = {.row = *row};
    if (index->key_columns)
        entry.hash = hash_key(table->relation, index, row->key);
    else if (!hash_column(table, index->column, row, memory, &entry.hash))
        return;
    if (index->range.timed) {
        entry.row.key.data = (const uint8_t *)arena_string(&index->rows, row->key);
        entry.row.row.data = (const uint8_t *)arena_string(&index->rows, row->row);
    }
    buf_add(&index->entries, &entry, sizeof entry);
}

/* Reading at random, a miss in the processor's table of pages costs as much as the read. */
static void prefer_huge_pages(void *memory, size_t size)
{
    enum { HUGE_BYTES = 2 << 20 };
    size_t skipped = -(uintptr_t)memory % HUGE_BYTES;
    if (memory && size >= skipped + HUGE_BYTES)
        madvise((char *)memory + skipped, (size - skipped) / HUGE_BYTES * HUGE_BYTES,
                MADV_HUGEPAGE);
}

static void link_entries(struct row_index *index, dw_error *err)
{
    struct entry *entries = BUF_ITEMS(&index->entries, struct entry);
    size_t count = BUF_COUNT(&index->entries, struct entry);
    if (count >= UINT32_MAX) {
        err_memory(err);
        return;
    }
    index->bucket_count = 2 * count + 1;
    index->buckets = alloc(err, index->bucket_count, sizeof *index->buckets);
    prefer_huge_pages(index->buckets, index->bucket_count * sizeof *index->buckets);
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

static struct row_index *note(struct vtab *table, struct row_index fields)
{
    dw_error *err = table->set->txn->err;
    struct row_index *index = alloc(err, 1, sizeof *index);
    if (!index)
        return NULL;
    *index = fields;
    index->next = table->indexes;
    index->entries.err = index->rows.err = err;
    return table->indexes = index;
}

static struct index_walk walk_of(const struct row_index *index, uint32_t hash)
{
    return (struct index_walk){
        .index = index, .hash = hash, .next = index->buckets[hash % index->bucket_count]};
}

/* ---- By a column ---- */

static bool is_one_partition(const struct scan_range *range)
{
    return !range->as_of && range->dt_from == range->dt_through;
}

/* Moves what it finds to the front of the list. */
static struct row_index *find(struct vtab *table, size_t column, const struct scan_range *range)
{
    for (struct row_index **link = &table->indexes; *link; link = &(*link)->next) {
        struct row_index *index = *link;
        if (index->key_columns || index->column != column || index->range.as_of != range->as_of ||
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
        overlapping +=
            !index->key_columns && index->column == column && !is_one_partition(&index->range);
    if (overlapping >= OVERLAPPING_MAX && !is_one_partition(&range)) {
        range.dt_from = EVERY_DAY.from;
        range.dt_through = EVERY_DAY.through;
        index = find(table, column, &range);
        if (index || range.as_of)
            return index;
    }
    range.from = range.through = (struct bytes){0};
    note(table, (struct row_index){.column = column, .range = range});
    return NULL;
}

static bool start_by_column(struct vtab *table, size_t column, const struct range *range,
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
    *walk = walk_of(index, hash_value(set->exact, &value));
    return true;
}

/* ---- By key: one index of the whole table serves every day ---- */

static struct row_index *find_keyed(struct vtab *table, size_t key_columns)
{
    for (struct row_index *index = table->indexes; index; index = index->next)
        if (index->key_columns == key_columns)
            return index;
    return note(table, (struct row_index){.key_columns = key_columns,
                                          .range.horizon = vtab_horizon(table),
                                          .total = vtab_total(table, EVERY_DAY)});
}

static bool chain_is_short(const struct index_walk *walk)
{
    const struct entry *entries = BUF_ITEMS(&walk->index->entries, struct entry);
    uint32_t next = walk->next;
    for (size_t i = 0; next && i < KEYED_CHAIN_MAX; i++)
        next = entries[next - 1].next;
    return !next;
}

/* The key's first bytes, as a number in the same order. */
static uint64_t key_rank(struct bytes key)
{
    uint64_t rank = 0;
    for (size_t i = 0; i < sizeof rank; i++)
        rank = rank << 8 | (i < key.size ? key.data[i] : 0);
    return rank;
}

/* Seeks in key order stay on the same pages, and are as quick as an index. So of those that go
 * straight to their key, only one that goes back counts, for itself and for one that went on. */
static void count_seeks(struct vtab *table, struct row_index *index, const struct scan_range *range)
{
    struct vtab_set *set = table->set;
    if (set->keyed_rows + index->total.rows > KEYED_ROWS_MAX)
        return;
    struct days days = {range->dt_from, range->dt_through};
    uint64_t rank = key_rank(range->from);
    if (vtab_seeks_once(table, range->exact, range->as_of) || days.from == days.through)
        index->seeks += rank < index->last_key ? 2 : 0;
    else if (index->last_key) /* the first visit may be the only one */
        index->seeks += vtab_total(table, days).partitions;
    index->last_key = rank;
    if (index->seeks * ROWS_A_SEEK <= index->total.rows)
        return;
    set->keyed_rows += index->total.rows;
    size_t size = index->total.rows * sizeof(struct entry);
    prefer_huge_pages(buf_room(&index->entries, size), size);
    build(table, index);
}

static bool start_by_key(struct vtab *table, const struct range *range, struct index_walk *walk)
{
    const struct relation *relation = table->relation;
    const struct scan_range *scan = &range->scan;
    /* Only a zipper's stored rows tell what it held as of a day. */
    if (!range->equal_columns || range->listed.size || !bytes_equal(scan->from, scan->through) ||
        scan->timed || (scan->as_of && !relation_is_versioned(relation)) ||
        relation->kind == KIND_LIVE)
        return false;
    struct row_index *index = find_keyed(table, range->equal_columns);
    if (index && !index->buckets)
        count_seeks(table, index, scan);
    if (!index || !index->buckets)
        return false;
    struct index_walk found = walk_of(index, hash_key(relation, index, scan->from));
    bool wants_all = !scan->as_of && scan->dt_from <= DAY_FIRST && scan->dt_through == DW_DAY_OPEN;
    if (!wants_all && !chain_is_short(&found))
        return false;
    found.key = scan->from;
    found.as_of = scan->as_of ? day_earliest(scan->as_of, scan->horizon) : DW_DAY_NONE;
    *walk = found;
    return true;
}

/* ---- Either ---- */

bool index_start(struct vtab *table, size_t column, const struct range *range,
                 struct index_walk *walk)
{
    return range->joined ? start_by_column(table, column, range, walk)
                         : start_by_key(table, range, walk);
}

bool index_next(struct index_walk *walk, struct row_ref *row)
{
    while (walk->next) {
        const struct entry *entry = BUF_ITEMS(&walk->index->entries, struct entry) + walk->next - 1;
        walk->next = entry->next;
        if (entry->hash == walk->hash &&
            (!walk->as_of || (entry->row.start <= walk->as_of && walk->as_of <= entry->row.dt)) &&
            bytes_start(entry->row.key, walk->key)) {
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
