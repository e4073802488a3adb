#include "catalog/kinds.h"

const struct kind_traits kind_traits[KIND_COUNT] = {
    [KIND_SOURCE] = {"source", .added_count = 3, .added = {SHOWN_OP, SHOWN_TIME, SHOWN_DT}},
    [KIND_ZIPPER] = {"zipper", .is_table = true, .is_loaded = true, .added_count = 3,
                     .added = {SHOWN_START, SHOWN_END, SHOWN_DT}},
    [KIND_SNAPSHOT] = {"snapshot", .is_table = true, .is_loaded = true, .added_count = 1,
                       .added = {SHOWN_DT}},
    [KIND_VIEW] = {"view", .is_table = true},
    [KIND_SQL] = {"sql", .is_table = true, .is_loaded = true, .added_count = 1,
                  .added = {SHOWN_DT}},
    [KIND_LIVE] = {"live", .added_count = 0},
};

const char *added_column_name(enum shown shown)
{
    static const char *const names[] = {
        [SHOWN_START] = "start_date", [SHOWN_END] = "end_date", [SHOWN_OP] = "_op",
        [SHOWN_TIME] = "_time",       [SHOWN_DT] = "dt",
    };
    return names[shown];
}
