/* Forget: erases one key of a source from everything that its events reached.
 *
 * 1. It is one transaction.
 * 2. Only a hash of the key stays, by which ingest ignores its later events. The key itself goes
 *    into no message and not into the ledger.
 * 3. The source's tables have the same key. A live table of the same upstream table may be keyed
 *    otherwise, and is then searched for rows that hold the key in their columns. */
#include <stdio.h>
#include <stdlib.h>

#include "base/day.h"
#include "base/request.h"
#include "care/parts.h"
#include "catalog/forgotten.h"
#include "catalog/route_record.h"
#include "event/live_record.h"
#include "event/partitions.h"
#include "row/rows.h"
#include "table/kind.h"
#include "table/lookup_index.h"
#include "table/reads.h"

struct forget {
    struct txn txn;
    const struct relation *source;
    struct key key;
    struct arena arena;
    struct masker masker;
    struct list *report;
    uint64_t erased;
};

static void report_erased(struct forget *forget, const struct relation *relation, uint64_t rows)
{
    list_text(forget->report, relation->name);
    list_text(forget->report, kind_name(relation->kind));
    list_int(forget->report, rows);
    forget->erased += rows;
}

static bool parse_key(struct forget *forget, const struct relation *relation,
                      const struct bytes *columns, size_t count, struct key *key, dw_error *why)
{
    struct value_rules rules = {
        .zone = forget->txn.schema->zone, .masker = &forget->masker, .arena = &forget->arena};
    return relation_key_parse(relation, columns, count, &rules, key, why);
}

/* ---- Tables ---- */

static void erase_stale_note(struct forget *forget, const struct relation *table)
{
    struct kv_part *notes = kv_side(forget->txn.kv, SIDE_STALE, table->name);
    if (!kv_delete(notes, key_view(&forget->key)) || kv_count(notes) > 0)
        return;
    struct state state = state_get(&forget->txn, table);
    state.stale_keys_from = DW_DAY_NONE;
    state_put(&forget->txn, table, &state);
}

/* A row that looked the key up has a key of its own, so it stays. It is made stale, and the next
 * load takes the looked-up values out of it. */
static void restate_askers(struct forget *forget, const struct relation *zipper, dw_day since)
{
    SCHEMA_EACH (snapshot, forget->txn.schema) {
        if (!relation_looks_up(snapshot, zipper))
            continue;
        uint64_t seeks = 0;
        if (lookup_index_make_stale(&forget->txn, snapshot, zipper, key_view(&forget->key), since,
                                    DW_DAY_OPEN, &seeks))
            store_notice(forget->txn.store,
                         "rows of %s looked the key up: the next load takes those values out",
                         snapshot->name);
        if (state_get(&forget->txn, snapshot).sealed_through >= since)
            store_notice(forget->txn.store,
                         "rows of %s that looked the key up on a sealed day keep those values",
                         snapshot->name);
    }
}

static void erase_from_table(struct forget *forget, const struct relation *relation)
{
    struct bytes key = key_view(&forget->key);
    struct buf versions = {.err = forget->txn.err};
    struct table table;
    struct version row;
    table_open(&table, &forget->txn, relation);
    table_history(&table, key, &versions);
    uint64_t rows = table.kind->history_is_rows ? BUF_COUNT(&versions, struct version)
                                                : table_current(&table, key, &row);
    if (versions.size)
        restate_askers(forget, relation, BUF_ITEMS(&versions, struct version)->start);
    lookup_index_erase(&table, key);
    struct readers readers;
    readers_open(&readers, &table, DAY_FIRST);
    readers_before(&readers, key, DAY_FIRST);
    table_undo(&table, key, DW_DAY_NONE);
    readers_after(&readers, key, DAY_FIRST);
    readers_close(&readers);
    table_close(&table);
    buf_free(&versions);
    erase_stale_note(forget, relation);
    sides_erase_key(forget->txn.kv, relation, key);
    report_erased(forget, relation, rows);
}

/* ---- SQL tables: their rows are not erased, but computed again ---- */

static void tell_readers_of_events(struct forget *forget)
{
    const struct txn *txn = &forget->txn;
    const char *name = forget->source->name;
    struct bytes key = key_view(&forget->key);
    struct kv_entry entry;
    for (dw_day day = DW_DAY_NONE; (day = kv_first_day(txn->kv, name, day + 1));)
        if (kv_first_from(kv_partition(txn->kv, name, day), key, &entry) &&
            bytes_start(entry.key, key))
            readers_tell(txn, forget->source, day, day, day);
}

static void name_sql_tables(struct forget *forget)
{
    const struct txn *txn = &forget->txn;
    const struct schema *schema = txn->schema;
    bool *fed = arena_alloc(&forget->arena, 2 * schema->relation_count, sizeof *fed);
    if (!fed)
        return;
    bool *keeps = fed + schema->relation_count; /* it has, or reads, sealed days that may hold it */
    fed[forget->source - schema->relations] = true;
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct relation *table = schema->order[i];
        ptrdiff_t own = table - schema->relations;
        for (size_t r = 0; r < table->read_count; r++) {
            fed[own] |= fed[table->reads[r] - schema->relations];
            keeps[own] |= keeps[table->reads[r] - schema->relations];
        }
        if (!relation_is_daily(table) || !fed[own])
            continue;
        if (keeps[own])
            store_notice(txn->store, "%s reads sealed days, and may go on taking the key from them",
                         table->name);
        dw_day first = kv_first_day(txn->kv, table->name, DAY_FIRST);
        dw_day sealed = state_get(txn, table).sealed_through;
        keeps[own] |= first && first <= sealed;
        if (first && first <= sealed)
            store_notice(txn->store,
                         "%s is sealed through %s: its rows of those days may still hold the key",
                         table->name, DAY_TEXT(sealed));
        if (state_stale_from(txn, table))
            store_notice(txn->store, "%s may hold the key until the next load", table->name);
    }
}

/* ---- Live tables ---- */

/* The columns of a live table that hold the source's key. */
struct holders {
    const struct relation *live;
    const struct column *columns[DW_KEY_COLUMNS_MAX];
    /* They are the live table's key too, and no time zone makes their values differ there. */
    bool are_its_key;
    /* Each value can be written only one way. A live table keeps values as they came, so a date,
     * which can be written in many, may be there under any of them. */
    bool one_spelling;
};

static bool find_holders(const struct relation *source, struct holders *holders)
{
    holders->are_its_key = holders->live->key_count == source->key_count;
    holders->one_spelling = true;
    for (size_t i = 0; i < source->key_count; i++) {
        const struct column *wanted = source->key[i];
        const struct column *column = NULL;
        const char *name;
        for (size_t n = 0; !column && (name = column_spelling(wanted, n)); n++)
            column = relation_column(holders->live, name);
        if (!column)
            return false;
        holders->columns[i] = column;
        holders->are_its_key &= column->in_key && !wanted->type.zone;
        holders->one_spelling &= wanted->type.id == DW_INT || wanted->type.id == DW_TEXT;
    }
    return true;
}

/* A key's columns as users would type them. */
struct key_texts {
    struct bytes columns[DW_KEY_COLUMNS_MAX];
    struct room rooms[DW_KEY_COLUMNS_MAX][2];
};

static dw_type set_text(struct key_texts *texts, size_t index, const struct type *type,
                        const struct cell *cell)
{
    dw_value value;
    value_of_cell(type, cell, &value, &texts->rooms[index][0]);
    texts->columns[index] = value_text(&value, &texts->rooms[index][1]);
    return value.type;
}

/* A date or a time may have come in its column's own zone, or as Debezium's count since 1970. */
static void respell_time(struct forget *forget, struct key_texts *texts, size_t index, dw_type sent)
{
    const struct type *type = &forget->source->key[index]->type;
    if (type->id != DW_DATE && type->id != DW_TIMESTAMP)
        return;
    struct json input = {.text = texts->columns[index],
                         .span = 1,
                         .type = sent == DW_TEXT ? JSON_STRING : JSON_NUMBER,
                         .meaning = MEANING_DEBEZIUM};
    struct value_rules rules = {.zone = forget->txn.schema->zone, .arena = &forget->arena};
    struct cell cell;
    struct room room;
    dw_error why;
    err_clear(&why);
    if (value_parse(type, &input, &rules, &cell, &room, &why))
        set_text(texts, index, type, &cell);
}

/* Whether the texts are a key of the relation. Only a failure of the store's is passed on. */
static bool spells_key(struct forget *forget, const struct relation *relation,
                       const struct key_texts *texts, struct key *key)
{
    dw_error why;
    err_clear(&why);
    bool parsed = parse_key(forget, relation, texts->columns, relation->key_count, key, &why);
    if (why.code == DW_STORE)
        err_copy(forget->txn.err, &why);
    return parsed;
}

static uint64_t erase_by_key(struct forget *forget, const struct holders *holders,
                             struct cell *cells)
{
    const struct relation *source = forget->source;
    const struct relation *live = holders->live;
    struct key_room room;
    struct key_texts texts;
    struct key key;
    relation_key_cells(source, key_view(&forget->key), cells, &room);
    for (size_t i = 0; i < live->key_count; i++)
        for (size_t j = 0; j < source->key_count; j++)
            if (holders->columns[j] == live->key[i])
                set_text(&texts, i, &source->key[j]->type, &cells[source->key[j]->slot]);
    if (!spells_key(forget, live, &texts, &key))
        return 0;
    forgotten_add(&forget->txn, live, key_view(&key));
    sides_erase_key(forget->txn.kv, live, key_view(&key));
    return kv_delete(kv_partition(forget->txn.kv, live->name, DW_DAY_OPEN), key_view(&key));
}

static bool holds_key(struct forget *forget, const struct holders *holders,
                      const struct cell *cells)
{
    struct key_texts texts;
    struct key key;
    for (size_t i = 0; i < forget->source->key_count; i++) {
        const struct column *column = holders->columns[i];
        if (cells[column->slot].state != CELL_VALUE)
            return false;
        respell_time(forget, &texts, i, set_text(&texts, i, &column->type, &cells[column->slot]));
    }
    bool held = spells_key(forget, forget->source, &texts, &key) &&
                bytes_equal(key_view(&key), key_view(&forget->key));
    arena_free(&forget->arena);
    return held;
}

/* These rows' own keys are not marked as forgotten, for they may pass to someone else: ingest keeps
 * from live tables whatever a source has forgotten. */
static uint64_t erase_by_scan(struct forget *forget, const struct holders *holders,
                              struct cell *cells)
{
    const struct relation *live = holders->live;
    struct kv_part *rows = kv_partition(forget->txn.kv, live->name, DW_DAY_OPEN);
    struct meter meter = {forget->txn.store, forget->txn.err, .task = "forget",
                          .total = kv_count(rows)};
    struct kv_cursor *cursor = kv_cursor(rows);
    uint64_t erased = 0;
    for (struct kv_entry entry; kv_next(cursor, &entry); meter_step(&meter)) {
        if (!row_decode(&live->layout, live_row(entry.value), cells)) {
            kv_damaged(rows, "a row does not fit its columns");
        } else if (holds_key(forget, holders, cells)) {
            kv_cursor_delete(cursor);
            erased++;
        }
    }
    kv_cursor_close(cursor);
    return erased;
}

static void erase_from_live(struct forget *forget, const struct relation *live)
{
    struct holders holders = {.live = live};
    if (!find_holders(forget->source, &holders)) {
        store_notice(forget->txn.store, "%s lacks the key's columns: nothing is erased from it",
                     live->name);
        return;
    }
    size_t slots = live->layout.slots + forget->source->layout.slots; /* enough for either */
    struct cell *cells = alloc(forget->txn.err, slots, sizeof *cells);
    if (!cells)
        return;
    uint64_t rows = holders.are_its_key ? erase_by_key(forget, &holders, cells) : 0;
    if (!holders.are_its_key || !holders.one_spelling)
        rows += erase_by_scan(forget, &holders, cells);
    free(cells);
    report_erased(forget, live, rows);
}

/* ---- The whole ---- */

/* Either may be a pattern, or NULL for any. */
static bool same_name(const char *a, const char *b)
{
    return !a || !b || pattern_matches(bytes_text(a), bytes_text(b)) ||
           pattern_matches(bytes_text(b), bytes_text(a));
}

static bool same_upstream(const struct relation *a, const struct relation *b)
{
    return same_name(a->from_database, b->from_database) && same_name(a->from_table, b->from_table);
}

/* A live table outlives its route, whose record still says what fed it. */
static bool was_fed_alike(struct forget *forget, const struct relation *live)
{
    struct bytes sink = bytes_text(strchr(live->name, '.') + 1);
    struct route route;
    struct relation routed;
    return route_get(forget->txn.kv, sink, &route) &&
           route_compile(sink, &route, &routed, &forget->arena) &&
           same_upstream(forget->source, &routed);
}

static void erase_from(struct forget *forget, const struct relation *relation)
{
    const struct txn *txn = &forget->txn;
    if (relation == forget->source) {
        forgotten_add(txn, relation, key_view(&forget->key));
        tell_readers_of_events(forget);
        rejects_forget(txn, relation, key_view(&forget->key));
        sides_erase_key(txn->kv, relation, key_view(&forget->key));
        report_erased(forget, relation, source_erase_key(txn, relation, key_view(&forget->key)));
    } else if (relation_is_table(relation)) {
        if (relation->source == forget->source)
            erase_from_table(forget, relation);
    } else if (relation->kind == KIND_LIVE) {
        if (was_fed_alike(forget, relation))
            erase_from_live(forget, relation);
    } else if (same_upstream(forget->source, relation)) {
        store_notice(txn->store, "%s takes the same upstream table: forget the key there too",
                     relation->name);
    }
}

static bool find_key(struct forget *forget, const char *source, const char *const *key,
                     size_t count)
{
    dw_error *err = forget->txn.err;
    const struct relation *relation = schema_require(forget->txn.schema, source, err);
    if (!relation)
        return false;
    if (relation_is_table(relation))
        return err_set(err, DW_USAGE, "\"%s\" is a table: forget the key in its source%s%s", source,
                       relation->source ? ", " : "",
                       relation->source ? relation->source->name : "");
    if (relation->kind != KIND_SOURCE)
        return err_set(err, DW_USAGE,
                       worded("\"%s\" is a live table: forget the key in a source of the same "
                              "upstream table, and define one first if there is none"),
                       source);
    forget->source = relation;
    struct bytes *columns = arena_alloc(&forget->arena, count + 1, sizeof *columns);
    for (size_t i = 0; columns && i < count; i++)
        columns[i] = bytes_text(key[i]);
    return columns && txn_check_secret(&forget->txn, false) &&
           parse_key(forget, relation, columns, count, &forget->key, err);
}

static void erase_everywhere(struct forget *forget, bool dry_run)
{
    dw_store *store = forget->txn.store;
    struct run run = run_start(store, "forget", DW_DAY_NONE);
    snprintf(run.detail, sizeof run.detail, "%s", forget->source->name);
    SCHEMA_EACH (relation, forget->txn.schema) {
        erase_from(forget, relation);
    }
    name_sql_tables(forget);
    if (dry_run)
        return;
    txn_schema_changed(&forget->txn);
    struct run done = run;
    done.outcome = RUN_DONE;
    run_put(&forget->txn, &done);
    if (!txn_commit(&forget->txn)) /* the real message may quote the key */
        run_failed(store, &run, &(dw_error){DW_STORE, "nothing was erased"});
    else if (forget->erased)
        store_notice(
            store,
            worded(
                "the erased bytes remain in the file's free pages until the store is compacted"));
    else
        store_notice(store, "the key has no rows; its events are ignored from now on");
}

dw_status dw_forget_with(dw_store *store, const dw_forget_request *given, dw_rows **report,
                         dw_error *err)
{
    static const char *const names[] = {"table", "kind", "erased"};
    err_clear(err);
    struct forget forget = {.arena = {.err = err},
                            .masker = store->masker,
                            .report = list_new(names, COUNT_OF(names), err)};
    dw_forget_request request;
    if (REQUEST_READ(&request, given, err) &&
        (request.dry_run ? txn_write_dry : txn_write)(&forget.txn, store, err) &&
        find_key(&forget, request.source ? request.source : "", request.key, request.count))
        erase_everywhere(&forget, request.dry_run);
    txn_abort(&forget.txn);
    arena_free(&forget.arena);
    return list_deliver(forget.report, report, err);
}

dw_status dw_forget(dw_store *store, const char *source, const char *const *key, size_t count,
                    dw_rows **report, dw_error *err)
{
    dw_forget_request request = {sizeof request, .source = source, .key = key, .count = count};
    return dw_forget_with(store, &request, report, err);
}
