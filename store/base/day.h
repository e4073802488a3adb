/* The calendar, with no time zone. A "wall" time is microseconds since 1970 on some wall clock. */
#ifndef BASE_DAY_H
#define BASE_DAY_H

#include "base/buf.h"

#define SECOND INT64_C(1000000)
#define DAY_MICROS (86400 * SECOND)

enum {
    DAY_FIRST = 1,
    DAY_1970 = 719163,
    DAY_LAST = DW_DAY_OPEN - 1,
    DAY_BYTES = 3, /* in a key */
    WALL_TEXT_BYTES = 26
};

/* DW_DAY_NONE unless that is a real day of the years 1 to 9999. */
dw_day day_of_date(int year, int month, int day);

/* DW_DAY_NONE unless the text is `YYYY-MM-DD` or `9999-99-99`. */
dw_day day_of_text(struct bytes text);

dw_day day_of_wall(int64_t wall);

static inline int64_t day_midnight(dw_day day)
{
    return (int64_t)(day - DAY_1970) * DAY_MICROS;
}

/* The earlier of two days, of which DW_DAY_NONE is neither. */
static inline dw_day day_earliest(dw_day a, dw_day b)
{
    return a == DW_DAY_NONE || (b != DW_DAY_NONE && b < a) ? b : a;
}

/* These write no NUL, and return the end. Six fraction digits appear only if they are not zero. */
char *day_print(char *out, dw_day day);
char *wall_print(char *out, int64_t wall);

/* A day as a C string that lives to the end of the enclosing block. */
#define DAY_TEXT(day) dw_day_format(day, (char[DW_DAY_TEXT_BYTES]){0})

/* The day that stands for 9999-99-99 where only real days will do: `wanted`, if it is one. */
static inline dw_day day_for_open_end(dw_day wanted)
{
    return wanted == DW_DAY_NONE || wanted == DW_DAY_OPEN ? DAY_LAST : wanted;
}

#endif
