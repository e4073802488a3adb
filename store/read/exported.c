/* The lines of an export of events. Only ingest/restore.c can make sense of their records. */
#include "event/exported.h"

#include "read/format.h"

bool exported_read(struct decoding *decoding, struct json *root)
{
    if (root->span == 1 || !bytes_are(root[1].name, EXPORTED_SOURCE))
        return false;
    struct event *event = &decoding->event;
    const struct json *type = json_member(root, "type");
    while (type && event->op <= OP_TRUNCATE && !bytes_are(type->text, exported_type(event->op)))
        event->op++;
    event->exported = root;
    event->data = json_member(root, "data");
    event_names(decoding, NULL, &root[1]);
    if (!type || event->op > OP_TRUNCATE || !node_is(event->data, JSON_OBJECT))
        reject(decoding, "an exported event lacks its \"type\" or its \"data\"");
    return true;
}
