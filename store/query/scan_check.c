/* Before a scan: what cannot be asked of a relation, and what its answer should be warned of. */
#include "base/day.h"
#include "query/lookup.h"
#include "query/scan.h"
#include "table/past.h"

bool scan_check_as_of(const struct txn *txn, const struct relation *relation, dw_day as_of)
{
    if (as_of == DW_DAY_NONE)
        return true;
    if (as_of < DAY_FIRST || as_of > DW_DAY_OPEN)
        return err_set(txn->err, DW_USAGE, "%d is not a dw_day", as_of);
    if (relation->kind == KIND_LIVE)
        return err_set(txn->err, DW_USAGE,
                       "\"%s\" is a live table, which keeps only its latest rows: it cannot be "
                       "read as of a day",
                       relation->name);
    if (relation->kind == KIND_SOURCE)
        return err_set(txn->err, DW_USAGE,
                       "\"%s\" is a source, which cannot be read as of a day: a day's events are "
                       "its partition of that day",
                       relation->name);
    dw_day sealed = relation_is_view(relation) || table_kind(relation)->keeps_sealed_days
                        ? DW_DAY_NONE
                        : state_get(txn, relation).sealed_through;
    if (as_of < sealed)
        return err_set(txn->err, DW_USAGE,
                       "\"%s\" is sealed through %s: how it stood on %s is no longer known",
                       relation->name, DAY_TEXT(sealed), DAY_TEXT(as_of));
    return !failed(txn->err);
}

bool scan_check_timed(const struct txn *txn, const struct relation *relation)
{
    if (relation->kind == KIND_LIVE)
        return err_set(
            txn->err, DW_USAGE,
            "\"%s\" is a live table, which keeps only its latest rows: it cannot be read at a "
            "time",
            relation->name);
    return relation->source ||
           err_set(txn->err, DW_USAGE,
                   "\"%s\" is not a zipper or snapshot table: it cannot be read at a time",
                   relation->name);
}

bool scan_check_horizon(const struct txn *txn, const struct relation *relation, dw_day horizon)
{
    if (relation->kind == KIND_SOURCE)
        return true;
    if (!scan_check_as_of(txn, relation, horizon))
        return false;
    dw_day sealed = state_get(txn, relation).sealed_through;
    return horizon >= sealed || past_survives_seal(relation) ||
           err_set(txn->err, DW_USAGE,
                   "\"%s\" is sealed through %s: what its untracked columns were on %s is no "
                   "longer known",
                   relation->name, DAY_TEXT(sealed), DAY_TEXT(horizon));
}

dw_day scan_history_start(const struct txn *txn, const struct relation *relation)
{
    if (!relation_is_versioned(relation) || relation->starts_on)
        return DW_DAY_NONE;
    dw_day first_day = state_get(txn, relation).first_day;
    /* An imported table has versions from before its first load: its first row shows that. */
    dw_day dt = kv_first_day(txn->kv, relation->name, DAY_FIRST);
    if (dt == DW_DAY_NONE || dt < first_day)
        return DW_DAY_NONE;
    struct kv_part *part = kv_partition(txn->kv, relation->name, dt);
    struct kv_entry entry;
    struct version version;
    bool imported = kv_first_from(part, (struct bytes){0}, &entry) &&
                    version_decode(part, dt, entry.value, &version) && version.start < first_day;
    return imported ? DW_DAY_NONE : first_day;
}

bool scan_warn(const struct txn *txn, const struct relation *relation, dw_day as_of)
{
    if (!relation_is_loaded(relation) || !txn->store->options.notice)
        return false;
    dw_day stale = state_stale_from(txn, relation);
    struct state state = state_get(txn, relation);
    dw_day loaded = state.loaded_through;
    if (failed(txn->err))
        return false;
    if (stale != DW_DAY_NONE)
        store_notice(txn->store, worded("%s is stale from %s: a load restates it"), relation->name,
                     DAY_TEXT(stale));
    else if (loaded == DW_DAY_NONE)
        store_notice(txn->store, worded("%s is not loaded yet"), relation->name);
    else if (as_of > loaded && as_of != DW_DAY_OPEN)
        store_notice(txn->store, "%s is loaded through %s: %s is not loaded yet", relation->name,
                     DAY_TEXT(loaded), DAY_TEXT(as_of));
    else if (as_of && as_of < state.first_day && scan_history_start(txn, relation))
        store_notice(txn->store,
                     "%s has no history before %s, its first day; its option \"starts_on\" lets a "
                     "key's first version start earlier",
                     relation->name, DAY_TEXT(state.first_day));
    else
        return false;
    return true;
}
