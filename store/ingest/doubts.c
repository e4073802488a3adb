#include "ingest/doubts.h"

static const char *const WARNINGS[] = {
    [DOUBT_STATEMENT] =
        "Canal sent a statement that changes rows, and not the rows: the binlog is not in row "
        "format, and such changes are lost; set binlog_format=ROW, and reconnect the application",
    [DOUBT_XA_ROLLBACK] =
        "Canal sent an XA ROLLBACK: the rows that it undoes came when they were prepared, and are "
        "stored; ingest a full dump of their tables, or read the database directly as an upstream",
    [DOUBT_TRUNCATE] =
        "Canal sent a TRUNCATE, which deletes no rows here; if a source or a route applies that "
        "table's deletes, ingest a full dump of it",
    [DOUBT_LOG] =
        "positions order two changes of one key against their times, and the positions count; that "
        "is right after a long statement, but not if the upstream's log started again between "
        "them: check the table against a dump, and have Maxwell write output_server_id=true",
    [DOUBT_NO_OFFSET] =
        "a binlog position has no usable offset, as MariaDB 11.4 and later write them, so time and "
        "arrival order such events; set binlog_legacy_event_pos=ON",
    [DOUBT_UNSIGNED] =
        "Debezium sent a negative number for a decimal(20,0) column: if that is a BIGINT UNSIGNED, "
        "it has wrapped; set bigint.unsigned.handling.mode=precise",
    [DOUBT_BOOTSTRAP_ZONE] =
        "Maxwell's bootstrap writes a TIMESTAMP in the zone of its JVM, which may not be the "
        "column's \"zone\"; give the column that zone as \"bootstrap_zone\"",
    [DOUBT_LOST_VALUE] =
        "Debezium left an unchanged long value out of a row whose key changed, and the old key's "
        "row is not at hand, so the value is missing; give the table REPLICA IDENTITY FULL",
};

void doubts_tell(struct doubts *doubts, const dw_store *store, enum doubt doubt)
{
    if (!(doubts->told >> doubt & 1))
        store_notice(store, "%s", WARNINGS[doubt]);
    doubts->told |= 1U << doubt;
}
