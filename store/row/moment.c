#include "row/moment.h"

#include <strings.h>

#include "row/types.h"

#define MINUTE (60 * SECOND)

/* Takes up to `most` digits, and returns how many. */
static int take_number(struct unpack *in, int most, int *value)
{
    int count = 0;
    *value = 0;
    for (; count < most && in->left && is_digit(*in->at); in->at++, in->left--, count++)
        *value = *value * 10 + (*in->at - '0');
    return count;
}

/* As skip_text, whatever the case. */
static bool skip_word(struct unpack *in, const char *word)
{
    size_t size = strlen(word);
    return in->left >= size && is_word(bytes_of(in->at, size), word) && take_bytes(in, size).size;
}

static void skip_spaces(struct unpack *in)
{
    while (skip_text(in, " ") || skip_text(in, "\u202f"))
        continue;
}

static enum spelling set_day(struct moment *moment, int year, int month, int day)
{
    moment->day = day_of_date(year, month, day);
    if (moment->day != DW_DAY_NONE)
        return SPELLING_GOOD;
    return year || month || day ? SPELLING_NO_SUCH_DAY : SPELLING_ZERO;
}

/* With no order given, 14/06/2020 and 06/06/2020 can each be only one day; 04/06/2020 cannot. */
static enum spelling set_day_year_last(struct moment *moment, dw_date_order order, int first,
                                       int second, int year)
{
    if (order == DW_DATES_YMD && first <= 12 && second <= 12 && first != second)
        return SPELLING_AMBIGUOUS;
    bool day_first = order == DW_DATES_YMD ? first > 12 : order == DW_DATES_DMY;
    return day_first ? set_day(moment, year, second, first) : set_day(moment, year, first, second);
}

static enum spelling take_numeric_date(struct unpack *in, dw_date_order order,
                                       struct moment *moment)
{
    static const char *const marks[][3] = {
        {"-", "-", NULL}, {"/", "/", NULL}, {".", ".", NULL}, {"年", "月", "日"}};
    int first, second, third;
    int width = take_number(in, 8, &first);
    if (width == 8)
        return set_day(moment, first / 10000, first / 100 % 100, first % 100);
    size_t m = 0;
    while (m < COUNT_OF(marks) && !skip_text(in, marks[m][0]))
        m++;
    if (m == COUNT_OF(marks) || !take_number(in, 2, &second) || !skip_text(in, marks[m][1]))
        return SPELLING_BAD;
    int last_width = take_number(in, 5, &third);
    if (!width || !last_width || (marks[m][2] && !skip_text(in, marks[m][2])))
        return SPELLING_BAD;
    if (width == 4 && last_width <= 2)
        return set_day(moment, first, second, third);
    if (width > 2 || last_width != 4)
        return width <= 2 && last_width == 2 ? SPELLING_SHORT_YEAR : SPELLING_BAD;
    return set_day_year_last(moment, order, first, second, third);
}

/* Takes one of the names, or three letters or more of its start. Returns its number, from 1; or 0.
 */
static int take_name(struct unpack *in, const char *const *names)
{
    size_t size = 0;
    while (size < in->left && (uint8_t)((in->at[size] | 0x20) - 'a') < 26)
        size++;
    for (int i = 0; size >= 3 && names[i]; i++) {
        if (!strncasecmp(names[i], (const char *)in->at, size) && take_bytes(in, size).size)
            return i + 1;
    }
    return 0;
}

static void skip_marks(struct unpack *in)
{
    while (in->left && *in->at && strchr(" -/.,", *in->at))
        take_bytes(in, 1);
}

/* A month by its English name, and two numbers, in any order: `14 Jun 2020`, `14-JUN-2020`,
 * `Sunday, June 14th, 2020`. The number of four digits is the year. */
static enum spelling take_worded_date(struct unpack *in, struct moment *moment)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    int weekday = take_name(in, weekdays), month = 0, day = -1, year = -1;
    bool short_year = false;
    for (int part = 0; part < 3; part++) {
        if (part || weekday)
            skip_marks(in);
        int number, width = take_number(in, 5, &number);
        if (width == 4 && year < 0) {
            year = number;
        } else if (width && width <= 2) {
            short_year = day >= 0;
            day = number;
            (void)(skip_word(in, "st") || skip_word(in, "nd") || skip_word(in, "rd") ||
                   skip_word(in, "th"));
        } else if (width || month || !(month = take_name(in, months))) {
            return SPELLING_BAD;
        }
    }
    if (!month || short_year)
        return month ? SPELLING_SHORT_YEAR : SPELLING_BAD;
    enum spelling spelling = set_day(moment, year, month, day);
    /* The first day of the calendar is a Monday. */
    return weekday && (moment->day - DAY_FIRST) % 7 != weekday - 1 ? SPELLING_NO_SUCH_DAY
                                                                   : spelling;
}

static enum spelling take_date(struct unpack *in, dw_date_order order, struct moment *moment)
{
    struct unpack start = *in;
    enum spelling spelling = take_numeric_date(in, order, moment);
    if (spelling != SPELLING_BAD)
        return spelling;
    *in = start;
    return take_worded_date(in, moment);
}

/* Digits past the microsecond are dropped. */
static bool take_fraction(struct unpack *in, int *micros)
{
    int count = take_number(in, 6, micros);
    for (int i = count; i < 6; i++)
        *micros *= 10;
    while (in->left && is_digit(*in->at))
        take_bytes(in, 1);
    return count;
}

static bool take_clock(struct unpack *in, struct moment *moment)
{
    int hour, minute, second = 0, micros = 0;
    if (!take_number(in, 2, &hour) || !skip_text(in, ":") || take_number(in, 2, &minute) != 2)
        return false;
    if (skip_text(in, ":")) {
        if (take_number(in, 2, &second) != 2 ||
            ((skip_text(in, ".") || skip_text(in, ",")) && !take_fraction(in, &micros)))
            return false;
    }
    skip_spaces(in);
    bool afternoon = skip_word(in, "pm");
    if (afternoon || skip_word(in, "am")) {
        if (hour < 1 || hour > 12)
            return false;
        hour = hour % 12 + (afternoon ? 12 : 0);
    }
    moment->timed = true;
    moment->clock = (hour * 60 + minute) * MINUTE + second * SECOND + micros;
    return hour < 24 && minute < 60 && second < 60;
}

static bool take_offset(struct unpack *in, struct moment *moment)
{
    skip_spaces(in);
    moment->zoned = in->left;
    if (!in->left || skip_word(in, "z") || skip_word(in, "utc") || skip_word(in, "gmt"))
        return true;
    bool west = skip_text(in, "-");
    int hours, minutes = 0;
    if (!(west || skip_text(in, "+")) || take_number(in, 2, &hours) != 2)
        return false;
    if ((skip_text(in, ":") || in->left) && take_number(in, 2, &minutes) != 2)
        return false;
    moment->offset = (hours * 60 + minutes) * (west ? -MINUTE : MINUTE);
    return hours < 24 && minutes < 60;
}

static int two_digits(const uint8_t *at)
{
    return is_digit(at[0]) && is_digit(at[1]) ? (at[0] - '0') * 10 + (at[1] - '0') : -1;
}

/* `2020-06-14` and `2020-06-14 08:05:00`, which nearly all input is. */
static bool scan_canonical(struct bytes text, struct moment *moment)
{
    const uint8_t *at = text.data;
    if ((text.size != 10 && text.size != 19) || at[4] != '-' || at[7] != '-')
        return false;
    int century = two_digits(at), year = two_digits(at + 2);
    int month = two_digits(at + 5), day = two_digits(at + 8);
    if ((century | year | month | day) < 0 ||
        set_day(moment, century * 100 + year, month, day) != SPELLING_GOOD)
        return false;
    if (text.size == 10)
        return true;
    int hour = two_digits(at + 11), minute = two_digits(at + 14), second = two_digits(at + 17);
    if (at[10] != ' ' || at[13] != ':' || at[16] != ':' || (hour | minute | second) < 0 ||
        hour > 23 || minute > 59 || second > 59)
        return false;
    moment->timed = true;
    moment->clock = (hour * 60 + minute) * MINUTE + second * SECOND;
    return true;
}

enum spelling moment_scan(struct bytes text, dw_date_order order, struct moment *moment)
{
    *moment = (struct moment){0};
    if (scan_canonical(text, moment))
        return SPELLING_GOOD;
    struct unpack in = unpack_of(text);
    enum spelling spelling = take_date(&in, order, moment);
    if (spelling == SPELLING_BAD || !in.left)
        return spelling;
    if (!skip_word(&in, "t") && !skip_text(&in, ",") && *in.at != ' ')
        return SPELLING_BAD;
    skip_spaces(&in);
    return take_clock(&in, moment) && take_offset(&in, moment) && !in.left ? spelling
                                                                           : SPELLING_BAD;
}

bool instant_of_text(struct bytes text, const struct zone *zone, dw_instant *instant)
{
    struct moment moment;
    if (moment_scan(text_trim(text), DW_DATES_YMD, &moment) != SPELLING_GOOD)
        return false;
    int64_t wall = day_midnight(moment.day) + moment.clock;
    *instant = moment.zoned ? wall - moment.offset : zone_instant(zone, wall);
    return true;
}
