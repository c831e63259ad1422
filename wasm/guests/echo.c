// A node for the echo workload. Its planted bugs are the ways in which any program can misbehave.
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <wasi/api.h>

#include "node.h"

extern char **environ;
static char block[1 << 16];

static int recurse(int depth) {
    static int (*volatile again)(int) = recurse;
    return again(depth + 1) ^ depth;
}

static void fail(void) {
    if (PLANTED("trap")) abort();
    if (PLANTED("stack")) recurse(0);
    if (PLANTED("bad-pointer")) (void)!write(1, (void *)0xfffffff0, 64);
    if (PLANTED("exit")) fputs("last \x1b[2J\xff words", stderr), exit(3);
    if (PLANTED("return")) exit(0);
    for (volatile bool loops = PLANTED("loop"); loops;) continue;
    while (PLANTED("clock-loop")) now_us();
    while (PLANTED("yield-loop")) sched_yield();
    while (PLANTED("entropy-loop")) (void)!__wasi_random_get((void *)block, sizeof block);
    for (void *volatile kept = block; PLANTED("fill-loop");) memset(kept, 1, sizeof block);
    for (void *volatile kept = block; PLANTED("memory") && kept;) kept = malloc(1 << 20);
    while (PLANTED("long-line")) (void)!write(1, block, sizeof block);
    while (PLANTED("log-flood")) fputs("again and again and again and again\n", stderr);
    while (PLANTED("slow-flood")) {
        (void)!write(2, memset(block, '\n', sizeof block), sizeof block);
        usleep(1000);
    }
    while (PLANTED("short-sleeps")) usleep(1);
    if (PLANTED("text")) puts("starting \x1b[31mup");
    if (PLANTED("not-utf8")) puts("{\"src\":\"n0\",\"dest\":\"n0\",\"body\":{\"a\":\"\xff\"}}");
    if (PLANTED("array")) puts("[\"n0\",\"n0\",{}]");
    if (PLANTED("no-body")) puts("{\"src\":\"n0\",\"dest\":\"n0\"}");
    if (PLANTED("no-such-node")) SEND(nodes, "\"type\":\"hello\"");
    if (PLANTED("no-such-client")) puts("{\"src\":\"n0\",\"dest\":\"c999\",\"body\":{}}");
    if (PLANTED("service")) puts("{\"src\":\"n0\",\"dest\":\"seq-kv\",\"body\":{}}");
    if (PLANTED("wrong-type")) REPLY("\"type\":\"read_ok\"");
    if (PLANTED("wrong-payload")) REPLY("\"type\":\"echo_ok\",\"echo\":\"other\"");
    while (PLANTED("asleep")) nanosleep(&(struct timespec){.tv_sec = 9000000000}, NULL);
}

// Aborts if anything of the host's is within reach.
static void look_around(void) {
    __wasi_fd_t opened;
    __wasi_prestat_t folder;
    if (environ && *environ) abort();
    if (fopen("/etc/passwd", "r") || fopen("file", "w")) abort();
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        if (!__wasi_fd_prestat_get(descriptor, &folder)) abort();
        if (!__wasi_path_open(descriptor, 0, ".", 0, 0, 0, 0, &opened)) abort();
        if (!__wasi_sock_accept(descriptor, 0, &opened)) abort();
    }
}

// Odd and even nodes differ in which call of the loop comes first.
static void poll_if_planted(void) {
    if (!PLANTED("polls")) return;
    if (self % 2) now_us();
    while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) == 0) now_us();
}

int main(void) {
    while (PLANTED("silent")) receive(0);
    look_around();
    init();
    for (int count = 1; poll_if_planted(), receive(0); count++) {
        fail();
        // Neither a busy wait nor a noisy log is a fault.
        for (long long until = now_us() + 3000; PLANTED("busy") && now_us() < until;) continue;
        if (PLANTED("noisy")) fprintf(stderr, "<b>\x1b[2J\xff</b> %u\n", arc4random());
        if (PLANTED("errors")) {
            REPLY("\"type\":\"error\",\"code\":11");
        } else if (!PLANTED("drops") || count != 2) {
            const char *payload = after("echo") + 1;
            REPLY("\"type\":\"echo_ok\",\"echo\":\"%.*s\"", (int)strcspn(payload, "\""), payload);
        }
    }
}
