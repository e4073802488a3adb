/* A place in the log between two transactions: by file and offset, which only the same server can
 * resume, and by GTIDs, which its replicas can too. As text:
 *
 *     binlog.000007:1234 created=1592092800 server=ID anonymous=0 gtids=SET */
#ifndef MYSQL_POSITION_H
#define MYSQL_POSITION_H

#include "input/upstream/bytes.h"
#include "input/upstream/driver.h"

enum { FILE_NAME_BYTES = 512, SERVER_NAME_BYTES = 40, GTID_TAG_BYTES = 33 };

/* MySQL: the transactions `first` to `last` of a server's UUID and a tag, which may be empty.
 * MariaDB: the transactions up to `last` of a domain, of which `server` wrote that one. */
struct gtid_range {
    uint8_t uuid[16];
    char tag[GTID_TAG_BYTES]; /* filled up with NULs */
    uint32_t domain, server;
    uint64_t first, last; /* `first` is 0 for MariaDB */
};

/* Starts zeroed. Its ranges are in order, and no two touch. */
struct gtid_set {
    struct gtid_range *ranges;
    size_t count;
};

/* These fail for want of memory, or for input that is malformed. */
bool gtids_add(struct gtid_set *set, const struct gtid_range *range);
bool gtids_add_text(struct gtid_set *set, const char *text);
bool gtids_add_encoded(struct gtid_set *set, struct span encoded);

/* As the server spells a set, and as MySQL encodes one in events and commands. */
void gtids_print(const struct gtid_set *set, struct buffer *out);
void gtids_encode(const struct gtid_set *set, struct buffer *out);

/* The integer of MySQL's tagged GTIDs: the low ones of its first byte count the bytes after it. */
uint64_t take_tagged_number(struct cursor *in);
void take_tag(struct cursor *in, char tag[GTID_TAG_BYTES]);

struct position {
    char file[FILE_NAME_BYTES];
    uint64_t offset;
    uint32_t created;               /* the file, in Unix time, for names come again; 0: not known */
    char server[SERVER_NAME_BYTES]; /* whose file it is: MySQL's UUID, MariaDB's server id */
    bool anonymous;                 /* the last transaction had no GTID */
    struct gtid_set gtids;
};

/* Fills a zeroed position. */
bool position_parse(struct position *position, const char *text);
void position_print(const struct position *position, struct buffer *out);
void position_free(struct position *position);

log_mark mark_of(const char *file, uint64_t offset);

#endif
