#include "catalog/state.h"

#include <stdlib.h>

#include "catalog/catalog.h"

static struct kv_part *states(const struct txn *txn)
{
    return kv_side(txn->kv, SIDE_STATE, NULL);
}

struct state state_get(const struct txn *txn, const struct relation *relation)
{
    struct state state = {0};
    struct bytes value;
    if (!kv_get_surely(states(txn), bytes_text(relation->name), &value))
        return state;
    struct unpack in = unpack_of(value);
    state.sealed_through = catalog_day(&in);
    state.first_day = catalog_day(&in);
    state.loaded_through = catalog_day(&in);
    state.stale_keys_from = catalog_day(&in);
    state.stale_all_from = catalog_day(&in);
    state.last_event = unzigzag(take_varint(&in));
    state.last_heard = in.left ? unzigzag(take_varint(&in)) : state.last_event; /* format 1 */
    if (in.bad)
        kv_damaged(states(txn), "the state of a table");
    return state;
}

void state_put(const struct txn *txn, const struct relation *relation, const struct state *state)
{
    dw_instant now = store_now(txn->store);
    uint8_t value[7 * VARINT_BYTES_MAX], *end = value;
    end = put_varint(end, (uint64_t)state->sealed_through);
    end = put_varint(end, (uint64_t)state->first_day);
    end = put_varint(end, (uint64_t)state->loaded_through);
    end = put_varint(end, (uint64_t)state->stale_keys_from);
    end = put_varint(end, (uint64_t)state->stale_all_from);
    end = put_varint(end, zigzag(state->last_event));
    end = put_varint(end, zigzag(state->last_heard < now ? state->last_heard : now));
    kv_put(states(txn), bytes_text(relation->name), bytes_of(value, (size_t)(end - value)));
}

void state_remove(const struct txn *txn, const struct relation *relation)
{
    kv_delete(states(txn), bytes_text(relation->name));
}

void state_note_event(struct state *state, dw_instant time)
{
    if (time > state->last_event)
        state->last_event = time;
    if (time > state->last_heard)
        state->last_heard = time; /* state_put takes it back to the clock's time */
}

/* The first day of the table that a change on `day` makes wrong, or DW_DAY_NONE. */
static dw_day day_affected(const struct state *state, dw_day day)
{
    if (day != DW_DAY_NONE && day <= state->sealed_through)
        day = state->sealed_through + 1;
    return day <= state->loaded_through ? day : DW_DAY_NONE;
}

static dw_day stale_itself(const struct state *state)
{
    return day_earliest(state->stale_keys_from, state->stale_all_from);
}

/* `known` is NULL, or has 1 + the answer for each relation that has been visited, and else 0. */
/* NOLINTNEXTLINE(misc-no-recursion): what tables read has no circle */
static dw_day stale_from(const struct txn *txn, const struct relation *table, dw_day *known)
{
    dw_day *answer = known ? &known[table - txn->schema->relations] : &(dw_day){0};
    if (*answer)
        return *answer - 1;
    struct state state = state_get(txn, table);
    dw_day from = stale_itself(&state);
    for (size_t i = 0; i < table->read_count; i++) {
        if (relation_is_loaded(table->reads[i]))
            from =
                day_earliest(from, day_affected(&state, stale_from(txn, table->reads[i], known)));
    }
    *answer = from + 1;
    return from;
}

dw_day state_stale_from(const struct txn *txn, const struct relation *table)
{
    /* Statements can reach one table by a number of paths that doubles with each layer. */
    dw_day *known = table->sql ? alloc(txn->err, txn->schema->relation_count, sizeof *known) : NULL;
    dw_day from = table->sql && !known ? DW_DAY_NONE : stale_from(txn, table, known);
    free(known);
    return from;
}

void stale_key(const struct txn *txn, const struct relation *table, struct state *state,
               struct bytes key, dw_day day)
{
    day = day_affected(state, day);
    if (day == DW_DAY_NONE)
        return;
    state->stale_keys_from = day_earliest(state->stale_keys_from, day);
    struct kv_part *stale = kv_side(txn->kv, SIDE_STALE, table->name);
    struct bytes noted;
    if (kv_get(stale, key, &noted)) {
        struct unpack in = unpack_of(noted);
        if (catalog_day(&in) <= day)
            return;
    }
    uint8_t value[VARINT_BYTES_MAX];
    kv_put(stale, key, bytes_of(value, (size_t)(put_varint(value, (uint64_t)day) - value)));
}

void stale_all(struct state *state, dw_day day)
{
    state->stale_all_from = day_earliest(state->stale_all_from, day_affected(state, day));
}

struct globals globals_get(const struct txn *txn)
{
    struct globals globals = {0};
    struct unpack in = unpack_of(catalog_get(txn->kv, "globals"));
    if (!in.left)
        return globals;
    globals.arrivals = take_varint(&in);
    globals.paused = take_varint(&in);
    globals.load_failures = (uint32_t)take_varint(&in);
    globals.last_load = unzigzag(take_varint(&in));
    globals.last_load_micros = unzigzag(take_varint(&in));
    if (in.bad)
        catalog_damaged(txn->kv, "the store's counters");
    return globals;
}

void globals_put(const struct txn *txn, const struct globals *globals)
{
    uint8_t value[5 * VARINT_BYTES_MAX], *end = value;
    end = put_varint(end, globals->arrivals);
    end = put_varint(end, globals->paused);
    end = put_varint(end, globals->load_failures);
    end = put_varint(end, zigzag(globals->last_load));
    end = put_varint(end, zigzag(globals->last_load_micros));
    catalog_put(txn->kv, "globals", bytes_of(value, (size_t)(end - value)));
}
