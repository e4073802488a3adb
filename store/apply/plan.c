#include "apply/plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/day.h"
#include "row/rows.h"

const char *place_of(const struct relation *relation, const char *option,
                     const struct column *column, struct place_text *place)
{
    snprintf(place->text, sizeof place->text, "%s.%s%s%s%s%s",
             relation->kind == KIND_SOURCE ? "sources" : "tables", relation->name,
             option ? "." : "", option ? option : "", column ? "." : "",
             column ? column->name : "");
    return place->text;
}

void plan_tell(struct plan *plan, const char *place, const char *change, const char *effect, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, effect);
    vsnprintf(text, sizeof text, effect, arguments);
    va_end(arguments);
    list_text(plan->report, place);
    list_text(plan->report, change);
    list_text(plan->report, text);
    size_t used = strlen(plan->run.detail);
    snprintf(plan->run.detail + used, sizeof plan->run.detail - used, "%s%s %s",
             plan->changes++ ? "; " : "", place, change);
}

void plan_refuse(const struct plan *plan, const char *place, const char *reason)
{
    err_set(plan->txn.err, DW_USAGE, "definition: %s: %s", place, reason);
}

bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool plan_may_drop(const struct plan *plan, const char *place)
{
    if (!plan->options.drop)
        plan_refuse(plan, place,
                    worded("is left out; put it back, or allow drops to delete it with its data"));
    return plan->options.drop;
}

void pair_restate(struct pair *pair, const char *place, const char *change)
{
    stale_all(&pair->state, pair->state.first_day);
    if (pair->state.stale_all_from != DW_DAY_NONE)
        plan_tell(pair->plan, place, change, "the next load restates the table from %s",
                  DAY_TEXT(pair->state.stale_all_from));
    else
        plan_tell(pair->plan, place, change, FROM_NOW_ON);
}

void pair_change_rule(struct pair *pair, const char *place, const char *change)
{
    if (pair->state.sealed_through != DW_DAY_NONE && pair->state.loaded_through != DW_DAY_NONE)
        err_set(pair->plan->txn.err, DW_USAGE,
                "definition: %s: the table would have to be rebuilt, but its days through %s are "
                "sealed; add a new table instead",
                place, DAY_TEXT(pair->state.sealed_through));
    else
        pair_restate(pair, place, change);
}
