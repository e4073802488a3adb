/* Events of a `routes_from` table. They are ordered as a live table's are, by sink. */
#ifndef INGEST_REROUTE_H
#define INGEST_REROUTE_H

#include "event/record.h"

/* Applies the event, whose times and identity are in `header`. False for a replay or an older
 * event, and for a bad route, which fails `why`. */
bool reroute(struct txn *txn, const struct event *event, const struct record *header,
             dw_error *why);

#endif
