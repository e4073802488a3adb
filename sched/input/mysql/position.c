#include "input/mysql/position.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* An encoded set that has tags says so in the first and the last byte of its count. */
#define TAGGED_FORMAT (UINT64_C(1) << 56 | 1)

/* Orders ranges by what they are ranges of. */
static int compare_sources(const struct gtid_range *a, const struct gtid_range *b)
{
    int order = memcmp(a->uuid, b->uuid, sizeof a->uuid);
    order = order ? order : strcmp(a->tag, b->tag);
    return order ? order : (a->domain > b->domain) - (a->domain < b->domain);
}

static bool is_apart_before(const struct gtid_range *a, const struct gtid_range *b)
{
    int order = compare_sources(a, b);
    return order < 0 || (order == 0 && b->first && a->last < b->first - 1);
}

bool gtids_add(struct gtid_set *set, const struct gtid_range *range)
{
    struct gtid_range joined = *range;
    size_t from = 0;
    while (from < set->count && is_apart_before(&set->ranges[from], range))
        from++;
    size_t to = from;
    for (; to < set->count && !is_apart_before(range, &set->ranges[to]); to++) {
        const struct gtid_range *old = &set->ranges[to];
        joined.first = old->first < joined.first ? old->first : joined.first;
        if (range->first && old->last > joined.last) /* in MariaDB the newest counts */
            joined.last = old->last;
    }
    if (to == from) {
        struct gtid_range *more = reallocarray(set->ranges, set->count + 1, sizeof *more);
        if (!more)
            return false;
        set->ranges = more;
    }
    memmove(set->ranges + from + 1, set->ranges + to, (set->count - to) * sizeof joined);
    set->ranges[from] = joined;
    set->count = set->count + 1 - (to - from);
    return true;
}

/* ---- Text ---- */

static bool parse_uuid(const char *text, uint8_t uuid[16])
{
    for (size_t i = 0; i < 16; i++, text += 2) {
        text += *text == '-';
        if (!isxdigit((uint8_t)text[0]) || !isxdigit((uint8_t)text[1]))
            return false;
        uuid[i] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return true;
}

/* "UUID:1-5:7:tag:1-2" */
static bool add_mysql_text(struct gtid_set *set, char *text)
{
    struct gtid_range range = {0};
    if (!parse_uuid(strsep(&text, ":"), range.uuid))
        return false;
    for (char *part; (part = strsep(&text, ":"));) {
        if (!isdigit((uint8_t)*part)) {
            strncpy(range.tag, part, sizeof range.tag - 1);
            continue;
        }
        range.first = strtoull(part, &part, 10);
        range.last = *part == '-' ? strtoull(part + 1, &part, 10) : range.first;
        if (*part || !range.first || range.last < range.first || !gtids_add(set, &range))
            return false;
    }
    return true;
}

/* "DOMAIN-SERVER-NUMBER" */
static bool add_mariadb_text(struct gtid_set *set, char *text)
{
    struct gtid_range range = {.domain = (uint32_t)strtoul(text, &text, 10)};
    if (*text != '-')
        return false;
    range.server = (uint32_t)strtoul(text + 1, &text, 10);
    if (*text != '-')
        return false;
    range.last = strtoull(text + 1, &text, 10);
    return !*text && gtids_add(set, &range);
}

bool gtids_add_text(struct gtid_set *set, const char *text)
{
    char *copy = strdup(text), *rest = copy;
    bool sound = copy;
    for (char *item; sound && (item = strsep(&rest, ", \n"));)
        sound = !*item || (strchr(item, ':') ? add_mysql_text : add_mariadb_text)(set, item);
    free(copy);
    return sound;
}

void gtids_print(const struct gtid_set *set, struct buffer *out)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct gtid_range *range = &set->ranges[i];
        buffer_text(out, i ? "," : "");
        if (!range->first) {
            buffer_format(out, "%u-%u-%" PRIu64, range->domain, range->server, range->last);
            continue;
        }
        uint64_t high = big_endian(span_of(range->uuid, 8));
        uint64_t low = big_endian(span_of(range->uuid + 8, 8));
        buffer_format(out, "%08x-%04x-%04x-%04x-%012" PRIx64 "%s%s:%" PRIu64 "-%" PRIu64,
                      (unsigned)(high >> 32), (uint16_t)(high >> 16), (uint16_t)high,
                      (unsigned)(low >> 48), low << 16 >> 16, *range->tag ? ":" : "", range->tag,
                      range->first, range->last);
    }
}

/* ---- MySQL's encoding: a count, then for each source its UUID, tag and ranges ---- */

uint64_t take_tagged_number(struct cursor *in)
{
    uint64_t first = take_number(in, 1);
    unsigned more = (unsigned)__builtin_ctzll(~first);
    uint64_t rest = take_number(in, more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

void take_tag(struct cursor *in, char tag[GTID_TAG_BYTES])
{
    struct span text = take(in, take_tagged_number(in));
    memset(tag, 0, GTID_TAG_BYTES);
    in->bad |= text.size >= GTID_TAG_BYTES;
    for (size_t i = 0; i < text.size && !in->bad; i++) {
        tag[i] = (char)text.data[i];
        in->bad = tag[i] != '_' && !(i ? isalnum(text.data[i]) : isalpha(text.data[i]));
    }
}

bool gtids_add_encoded(struct gtid_set *set, struct span encoded)
{
    struct cursor in = cursor_of(encoded);
    uint64_t sources = take_number(&in, 8);
    bool tagged = sources >> 56;
    for (sources = tagged ? (sources ^ TAGGED_FORMAT) >> 8 : sources; sources; sources--) {
        struct gtid_range range = {0};
        struct span uuid = take(&in, sizeof range.uuid);
        if (in.bad)
            return false;
        memcpy(range.uuid, uuid.data, uuid.size);
        if (tagged)
            take_tag(&in, range.tag);
        for (uint64_t ranges = take_number(&in, 8); ranges; ranges--) {
            range.first = take_number(&in, 8);
            range.last = take_number(&in, 8) - 1;
            if (in.bad || !range.first || range.last < range.first || !gtids_add(set, &range))
                return false;
        }
    }
    return !in.bad;
}

static size_t ranges_of_source(const struct gtid_set *set, size_t from)
{
    size_t to = from + 1;
    while (to < set->count && compare_sources(&set->ranges[from], &set->ranges[to]) == 0)
        to++;
    return to - from;
}

void gtids_encode(const struct gtid_set *set, struct buffer *out)
{
    uint64_t sources = 0;
    bool tagged = false;
    for (size_t i = 0; i < set->count; i += ranges_of_source(set, i), sources++)
        tagged |= *set->ranges[i].tag != '\0';
    buffer_number(out, tagged ? sources << 8 | TAGGED_FORMAT : sources, 8);
    for (const struct gtid_range *range = set->ranges; sources; sources--) {
        buffer_add(out, span_of(range->uuid, sizeof range->uuid));
        if (tagged) {
            buffer_number(out, strlen(range->tag) << 1, 1);
            buffer_text(out, range->tag);
        }
        size_t count = ranges_of_source(set, (size_t)(range - set->ranges));
        buffer_number(out, count, 8);
        for (; count; count--, range++) {
            buffer_number(out, range->first, 8);
            buffer_number(out, range->last + 1, 8);
        }
    }
}

/* ---- Positions ---- */

bool position_parse(struct position *position, const char *text)
{
    const char *rest = strstr(text, " created=");
    const char *colon = rest ? memrchr(text, ':', (size_t)(rest - text)) : NULL;
    if (!colon || colon - text >= FILE_NAME_BYTES)
        return false;
    memcpy(position->file, text, (size_t)(colon - text));
    char anonymous = '0';
    int gtids_at = 0;
    sscanf(colon, ":%" SCNu64 " created=%" SCNu32 " server=%39s anonymous=%c gtids=%n",
           &position->offset, &position->created, position->server, &anonymous, &gtids_at);
    position->anonymous = anonymous != '0';
    return gtids_at && gtids_add_text(&position->gtids, colon + gtids_at);
}

void position_print(const struct position *position, struct buffer *out)
{
    out->size = 0;
    buffer_format(
        out, "%s:%" PRIu64 " created=%" PRIu32 " server=%s anonymous=%d gtids=", position->file,
        position->offset, position->created, position->server, position->anonymous);
    gtids_print(&position->gtids, out);
}

void position_free(struct position *position)
{
    free(position->gtids.ranges);
    *position = (struct position){0};
}

/* A server's files are numbered after their last dot. */
log_mark mark_of(const char *file, uint64_t offset)
{
    const char *dot = strrchr(file, '.');
    return ((dot ? strtoull(dot + 1, NULL, 10) : 0) << 40) + offset;
}
