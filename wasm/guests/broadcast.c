// A node for the broadcast workload, which tells every peer all that it knows twice a second.
#include "node.h"

static bool seen[2000];
static bool used_ids[2000];
static int broadcasts;

static const char *list(void) {
    static char text[5 * sizeof seen];
    int length = 0;
    for (size_t message = PLANTED("zero-is-none"); message < sizeof seen; message++) {
        if (seen[message]) length += sprintf(text + length, length ? ",%zu" : "%zu", message);
    }
    return text;
}

static void gossip(void) {
    const char *messages = list();
    for (int peer = 0; peer < nodes; peer++) {
        if (PLANTED("eight-peers") && peer == 8) break;
        if (peer != self) SEND(peer, "\"type\":\"gossip\",\"messages\":[%s]", messages);
    }
}

static void handle(void) {
    if (is("topology")) {
        REPLY("\"type\":\"topology_ok\"");
    } else if (is("broadcast")) {
        if (PLANTED("first-only") && broadcasts++) return;
        bool *used = &used_ids[atoi(after("msg_id"))];
        bool skips = PLANTED("ids-of-any-client") && *used;
        *used = true;
        if (!skips) seen[atoi(after("message")) + PLANTED("off-by-one")] = true;
        if (PLANTED("no-retry")) gossip();
        if (!PLANTED("no-ack")) REPLY("\"type\":\"broadcast_ok\"");
    } else if (is("read")) {
        REPLY("\"type\":\"read_ok\",\"messages\":[%s]", list());
    } else {
        char *at = (char *)after("messages");
        while (*at != ']' && at[1] != ']') seen[strtol(at + 1, &at, 10)] = true;
    }
}

int main(void) {
    init();
    long long started = now_us();
    for (;;) {
        long long wait = PLANTED("backs-off") ? 500000 + (now_us() - started) / 2 : 500000;
        for (long long tick = now_us() + wait; receive(tick);) handle();
        if (!PLANTED("no-retry")) gossip();
    }
}
