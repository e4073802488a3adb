#include "ingest/reach.h"

#include "kv/kv.h"

/* Input in the order of time loses nothing by an early commit. Any other would write the same
 * partitions again in each one, so it goes on for as long as the limit allows. */
enum { IN_ORDER_DUE = 2048, ANY_ORDER_DUE = KV_COMMIT_PARTITIONS_MAX / 2, BACKWARD_ONE_IN = 8 };

void reach_add_other_day(struct reach *reach, size_t source, dw_day day)
{
    while (source >= BUF_COUNT(&reach->sources, struct source_reach)) {
        struct source_reach *added = buf_push(&reach->sources, sizeof *added);
        if (!added)
            return;
        *added = (struct source_reach){0};
    }
    struct source_reach *seen = &BUF_ITEMS(&reach->sources, struct source_reach)[source];
    if (day < seen->latest)
        reach->backward++;
    else
        seen->latest = day;
    uint8_t *byte = &seen->days[day % REACH_DAYS / 8], bit = (uint8_t)(1U << day % 8);
    if (*byte & bit)
        return;
    *byte |= bit;
    kv_check_reach(++reach->partitions, "give the ingest fewer days or tables at a time",
                   reach->sources.err);
}

bool reach_is_due(const struct reach *reach)
{
    bool in_order = reach->backward <= reach->events / BACKWARD_ONE_IN;
    return reach->partitions >= (in_order ? IN_ORDER_DUE : ANY_ORDER_DUE);
}

void reach_clear(struct reach *reach)
{
    reach->sources.size = 0;
    *reach = (struct reach){.sources = reach->sources};
}
