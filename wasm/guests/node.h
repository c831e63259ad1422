// Just enough of Maelstrom's protocol for the C guests, which trust their input.
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Whether the compiler was given -DBUG='"name"'.
#ifndef BUG
#define BUG ""
#endif
#define PLANTED(name) (strcmp(BUG, name) == 0)

// The message that was last received.
static char line[1 << 16];
static int self, nodes;

// The text after a key of that message.
static inline const char *after(const char *key) {
    char quoted[32];
    snprintf(quoted, sizeof quoted, "\"%s\":", key);
    const char *at = strstr(line, quoted);
    return at ? at + strlen(quoted) : "";
}

static inline bool is(const char *type) {
    const char *text = after("type") + 1;
    return strncmp(text, type, strlen(type)) == 0 && text[strlen(type)] == '"';
}

// The number in the sender's name.
static inline int sender(void) { return atoi(after("src") + 2); }

static inline long long now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

// Waits for a message until a time, or else for ever if that is 0. Says whether one came.
static inline bool receive(long long until) {
    struct pollfd input = {.fd = 0, .events = POLLIN};
    long long left = until - now_us();
    if (until && (left <= 0 || poll(&input, 1, (left + 999) / 1000) == 0)) return false;
    // A buffer would hide the next message from poll.
    size_t length = 0;
    while (read(0, line + length, 1) == 1 && line[length] != '\n') length++;
    line[length] = 0;
    return true;
}

// Each takes the fields of a body, as a format for printf.
#define SEND(to, ...)                                                      \
    (printf("{\"src\":\"n%d\",\"dest\":\"n%d\",\"body\":{", self, to),     \
     printf(__VA_ARGS__), puts("}}"), fflush(stdout))
#define REPLY(...)                                                         \
    (printf("{\"src\":\"n%d\",\"dest\":\"c%d\",", self, sender()),         \
     printf("\"body\":{\"in_reply_to\":%d,", atoi(after("msg_id"))),       \
     printf(__VA_ARGS__), puts("}}"), fflush(stdout))

static inline void init(void) {
    receive(0);
    self = atoi(after("node_id") + 2);
    nodes = 1;
    for (const char *at = after("node_ids"); *at != ']'; at++) nodes += *at == ',';
    REPLY("\"type\":\"init_ok\"");
}
