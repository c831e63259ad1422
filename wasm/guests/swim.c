// A node for the membership workload. Each period it sends its whole view to every peer, and
// suspects those that have been silent.
#include "node.h"

#define PERIOD 1000000
#define SILENCE (3 * PERIOD)
#define SUSPICION (4 * PERIOD)
#define RAISE "\"kind\":\"raise\",\"incarnation\":%d,\"heard\":%d"
#define TIMER ",\"timer\":true"

enum { UNKNOWN, ALIVE, SUSPECT, DEAD };
static const char *const KINDS[] = {"", "alive", "suspect", "dead"};

static struct {
    int state, incarnation;
    long long since, heard;
} view[64];
static int incarnation, life, sequence;

#define RECORD(...)                                                                          \
    (fprintf(stderr, "SWIM_TRACE {\"node\":\"n%d\",\"life\":%d,", self, life),               \
     fprintf(stderr, "\"sequence\":%d,\"time_us\":%lld,", sequence++, now_us()),             \
     fprintf(stderr, __VA_ARGS__), fputs("}\n", stderr))

static void record(int member, const char *cause) {
    RECORD("\"kind\":\"%s\",\"member\":\"n%d\",\"incarnation\":%d%s", KINDS[view[member].state],
           member, view[member].incarnation, cause);
}

static void hold(int member, int state, int at, const char *cause) {
    view[member].state = state;
    view[member].incarnation = at;
    view[member].since = view[member].heard = now_us();
    record(member, cause);
    if (PLANTED("repeats")) record(member, TIMER);
}

static void merge(int member, int state, int at) {
    int rank = 4 * at + state, held = 4 * view[member].incarnation + view[member].state;
    if (member != self) {
        const char *cause = PLANTED("false-timer") ? TIMER : "";
        if (rank > held || (PLANTED("stale-alive") && rank < held)) hold(member, state, at, cause);
    } else if (rank > 4 * incarnation + ALIVE && !PLANTED("no-refutation")) {
        incarnation = PLANTED("weak-refutation") ? incarnation + 1 : at + 1;
        RECORD(RAISE, incarnation, at);
        if (PLANTED("refutes-twice")) RECORD(RAISE, ++incarnation, at);
    }
}

static void tick(void) {
    char text[2048];
    int length = sprintf(text, "%d %d %d", self, ALIVE, incarnation);
    for (int member = 0; member < nodes; member++) {
        int state = view[member].state, at = view[member].incarnation;
        long long suspicion = PLANTED("early-death") ? PERIOD : SUSPICION;
        if (state == ALIVE && now_us() - view[member].heard > SILENCE) {
            hold(member, SUSPECT, at, TIMER);
        }
        if (state == SUSPECT && now_us() - view[member].since > suspicion && !PLANTED("no-death")) {
            hold(member, DEAD, at, TIMER);
        }
        if (state) length += sprintf(text + length, " %d %d %d", member, view[member].state, at);
    }
    for (int peer = 0; peer < nodes; peer++) {
        if (peer != self) SEND(peer, "\"type\":\"view\",\"view\":\"%s\"", text);
    }
}

static void handle(void) {
    if (is("leave")) {
        RECORD("\"kind\":\"leave\"");
        exit(0);
    }
    view[sender()].heard = now_us();
    for (char *at = (char *)after("view") + 1; *at != '"';) {
        int member = strtol(at, &at, 10), state = strtol(at, &at, 10);
        merge(member, state, strtol(at, &at, 10));
    }
}

int main(void) {
    init();
    life = atoi(after("life"));
    RECORD("\"kind\":\"start\",\"format\":1,\"min_suspicion_us\":%d%s", SUSPICION,
           PLANTED("hidden-incarnation") ? "" : ",\"incarnation\":0");
    sequence += PLANTED("gap");
    for (;;) {
        tick();
        for (long long next = now_us() + PERIOD; receive(next);) handle();
    }
}
